#pragma once
#include <stdint.h>
#include <time.h>

#include "base/units.h"

/* 0 if the clock cannot be read. */
static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* The one clock that every source shares. */
static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec clock_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND)};
}

/* Returns early if a signal is handled. */
static inline void clock_sleep_until(uint64_t time)
{
    struct timespec until = clock_timespec(time);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Nanoseconds since 1970. It jumps when the machine's time is set. */
static inline uint64_t clock_utc(void)
{
    return clock_read(CLOCK_REALTIME);
}

/* The CPU time that the calling thread has used. */
static inline uint64_t clock_thread_cpu(void)
{
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}
