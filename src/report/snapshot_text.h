#pragma once
#include "report/printer.h"

/* Findings first, then the threads. */
void snapshot_print(const struct snapshot *snapshot, struct snapshot_style style, FILE *out);

/* What a snapshot has gained since it was printed as partial. `shown_summaries` is a growing array
 * of those of its findings at that time. */
void snapshot_print_rest(const struct snapshot *snapshot, const uint32_t *shown_summaries,
                         size_t shown_notes, struct snapshot_style style, FILE *out);
