/* Tries one CPU after another, to find the threads of sought slots at work (preemption.h). */
#pragma once
#include "os/linux/preemption.h"
#include "os/linux/stop_table.h"

struct stop_search {
    struct stop_table *table;
    struct preemption preemption;
    uint64_t due;      /* the next try, or 0 */
    struct slot *lead; /* the thread whose CPU is tried */
    unsigned cpu, tries;
    unsigned candidates; /* how many threads a try looks at, from the lead on */
};

void stop_search_init(struct stop_search *search, struct stop_table *table);

/* Call it just before a sleep, with no thread attached. Returns how long that sleep is to last,
 * which may be UINT64_MAX. Sooner or later it sets the period of a thread that has ended to 0. */
uint64_t stop_search_prepare(struct stop_search *search);

/* Call it first after the sleep. Returns the slot of the thread that has lost its CPU to us, if
 * any. */
struct slot *stop_search_try(struct stop_search *search);
