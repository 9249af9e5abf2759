#pragma once
#include <stdio.h>

#include "capture/heap_summary.h"
#include "capture/tables.h"

/* The totals, the first `top` types, and what holds the first few of those. */
void heap_print(const struct heap_summary *summary, const struct tables *tables, size_t top,
                FILE *out);

/* The types that have grown or shrunk the most between two summaries. */
void heap_print_comparison(const struct heap_summary *summary, const struct tables *tables,
                           const struct heap_summary *baseline,
                           const struct tables *baseline_tables, size_t top, FILE *out);
