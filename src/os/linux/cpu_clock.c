#include "os/cpu_clock.h"

#include "os/clock.h"

/* Id 0 is the wall clock, which stands for a process whose clock could not be had. */
struct cpu_clock cpu_clock_of(pid_t pid)
{
    clockid_t id;
    return (struct cpu_clock){clock_getcpuclockid(pid, &id) == 0 ? id : 0};
}

uint64_t cpu_clock_read(struct cpu_clock clock)
{
    return clock.id ? clock_read(clock.id) : 0;
}
