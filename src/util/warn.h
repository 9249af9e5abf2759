#pragma once
#include "base/error.h"

/* One line on stderr, safe for a terminal, and with its secrets masked. */
void warn_user(const char *format, ...) PRINTF(1, 2);
