/* What "no findings" covers. */
#pragma once
#include <stdio.h>

#include "capture/record.h"
#include "capture/tables.h"

/* Prints what was looked at in all of these processes, and what was not, in two lines. */
void coverage_print(const struct tables *tables, const struct process_info *processes, size_t count,
                    FILE *out);
