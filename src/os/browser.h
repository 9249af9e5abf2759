#pragma once
#include "base/error.h"

/* Shows a file in the user's browser. Does not wait: some openers last as long as the browser. */
bool browser_open(const char *path, struct error *err);
