#pragma once
#include "capture/tables.h"
#include "metadata/deps.h"
#include "metadata/method_text.h"

/* With no line. `module` may be NULL. */
struct frame managed_frame(const struct method_text *text, const char *module,
                           enum code_origin origin, struct tables *tables);
