/* The CPU time of all threads of another process. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

struct cpu_clock {
    int id;
};

struct cpu_clock cpu_clock_of(pid_t pid);

/* In nanoseconds; 0 if it cannot be read. */
uint64_t cpu_clock_read(struct cpu_clock clock);
