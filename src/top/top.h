#pragma once
#include "base/error.h"

/* Takes over the terminal, and shows the process until it exits or the user quits. */
bool top_run(const char *target, struct error *err);
