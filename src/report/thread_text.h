#pragma once
#include "report/printer.h"

/* The threads of a snapshot, grouped by stack, the interesting ones first. Unless the style wants
 * every frame, it shows those that matter in about 40 lines, and counts the rest. */
void print_threads(const struct printer *printer);
