/* How many copies a process's samples rest on, where they come from stops. */
#pragma once
#include <stdint.h>

struct stop_totals {
    uint64_t copies;
    uint64_t cpu_ns, other_cpu_ns; /* of the threads that are sampled by stops, and of the rest */
};

/* A note on the heap if the copies are so few that the number of samples would mislead; or NULL. */
char *stop_totals_note(const struct stop_totals *totals, uint64_t interval_ns);
