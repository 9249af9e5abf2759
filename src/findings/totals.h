/* Running totals of a process, and the stretches of time over which their rates are judged. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/units.h"
#include "heap/gc_totals.h"

/* Trouble that returns within this time is the same finding. */
#define LONGEST_BREAK (3 * SECOND)

/* What the kernel says of the CPUs that the process may use. */
struct cpu_totals {
    uint64_t watched_ns;   /* the time that the other members cover */
    uint64_t throttled_ns; /* of that, how long a quota has held the process back */
    uint64_t throttled_periods;
    uint64_t busy_ns, capacity_ns; /* summed over the CPUs */
};

/* Every member is a uint64_t that only grows, and only differences have a meaning. */
struct totals {
    uint64_t time_ns;
    uint64_t cpu_ns, queued_ns; /* summed over the threads: on a CPU, and waiting for one */
    uint64_t awaited_ns;        /* of the CPU time, that of threads in managed code */
    uint64_t jit_ns, loading_ns;
    uint64_t emitted_ns; /* of the JIT's time, that for code which the program has generated */
    uint64_t throws;
    struct cpu_totals cpus;
    struct gc_totals gc;
};

/* Time is cut into windows, and each either qualifies or does not. A stretch runs from the start of
 * one that does to the end of the last that does, across breaks of up to LONGEST_BREAK. A finding
 * states the figures of just that range. Zero it to start. */
struct stretch {
    struct totals window;      /* at the start of the open window */
    struct totals first, last; /* both zero if there is no stretch */
    bool holds;                /* the latest window qualified */
    bool has_closed_window;
};

/* What the open window has brought so far. The first call opens one. */
struct totals stretch_window(struct stretch *stretch, const struct totals *now);

/* Opens the next window. Returns whether that began a new stretch. */
bool stretch_close_window(struct stretch *stretch, const struct totals *now, bool qualifies);

struct totals stretch_total(const struct stretch *stretch);

static inline bool is_share_at_least(uint64_t part, uint64_t whole, unsigned percent)
{
    return part && part * 100 >= whole * percent;
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
    if (part >= whole)
        return part ? 100 : 0;
    return 100.0 * (double)part / (double)whole;
}
