/* The time-stamp counter. Include it through ticks.h. */
#pragma once
#include <stdint.h>

static inline uint64_t ticks_now(void)
{
    __builtin_ia32_lfence();
    uint64_t ticks = __builtin_ia32_rdtsc();
    __builtin_ia32_lfence();
    return ticks;
}
