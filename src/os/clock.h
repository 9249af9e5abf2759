#pragma once
#include <stdint.h>
#include <time.h>

#include "base/units.h"

/* 0 if the clock cannot be read. */
uint64_t clock_read(clockid_t clock);

/* The one clock that every source shares. */
uint64_t clock_now(void);

struct timespec clock_timespec(uint64_t ns);

/* Returns early if a signal is handled. */
void clock_sleep_until(uint64_t time);

/* Nanoseconds since 1970. It jumps when the machine's time is set. */
uint64_t clock_utc(void);

/* The CPU time that the calling thread has used. */
uint64_t clock_thread_cpu(void);
