/* Turns the CPU's ticks, by which probes tell the time, into nanoseconds. */
#pragma once
#include <stdint.h>

#include "arch/ticks.h"

struct tick_clock {
    uint64_t origin;
    uint64_t ns_per_tick; /* times 2^32 */
};

/* Measures the counter's rate, which takes some milliseconds. The origin is the moment of the call.
 */
struct tick_clock tick_clock_start(void);

static inline uint64_t tick_clock_ns(const struct tick_clock *clock, uint64_t ticks)
{
    uint64_t elapsed = ticks > clock->origin ? ticks - clock->origin : 0;
    return (uint64_t)((unsigned __int128)elapsed * clock->ns_per_tick >> 32);
}
