#pragma once
#include "capture/record.h"
#include "capture/tables.h"

/* Sends a summary as records of that time. `from` holds its ids, and the sink's are in `into`. */
void heap_summary_send(const struct heap_summary *summary, uint64_t time_ns,
                       const struct tables *from, struct tables *into, struct sink *sink);

/* Adds a record of one of the three types to a growing array of summaries. One that does not follow
 * its totals is dropped. */
void heap_summaries_add(struct heap_summary **summaries, const struct record *record);
