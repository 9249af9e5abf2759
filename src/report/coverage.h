/* What "no findings" covers. */
#pragma once
#include <stdio.h>

#include "capture/record.h"
#include "capture/tables.h"

/* A growing array of heap texts: a sentence on what was looked at in all of these processes, and
 * one on what was not. It is empty if that is not known, as for an imported trace. */
char **coverage_lines(const struct tables *tables, const struct process_info *processes,
                      size_t count);

void coverage_print(const struct tables *tables, const struct process_info *processes, size_t count,
                    FILE *out);
