#include "os/linux/preemption.h"

#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/units.h"

/* A kernel usually charges no wait at all to a thread that preempts another at once. Where the
 * latest switches say otherwise, this much is taken for none. */
#define LONGEST_SWITCH (30 * MICROSECOND)
enum { MOST_VOTES = 16 };

bool preemption_is_possible(void)
{
    return access("/proc/self/sched", R_OK) == 0;
}

void preemption_init(struct preemption *preemption)
{
    *preemption = (struct preemption){.cpu = -1};
    process_open(&preemption->self, getpid());
    preemption->files = thread_files_of(&preemption->self, getpid());
    sched_getaffinity(0, sizeof preemption->allowed, &preemption->allowed);
    /* With slack, our timer would go off together with those of the target. */
    prctl(PR_SET_TIMERSLACK, 1);
}

static uint64_t read_queued_ns(struct preemption *preemption)
{
    struct thread_times times;
    return thread_read_times(&preemption->files, &times) ? times.queued_ns : 0;
}

bool preemption_pin(struct preemption *preemption, unsigned cpu)
{
    if (!CPU_ISSET(cpu, &preemption->allowed))
        return false;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (preemption->cpu != (int)cpu && sched_setaffinity(0, sizeof only, &only) != 0)
        return false;
    preemption->cpu = (int)cpu;
    preemption->queued_ns = read_queued_ns(preemption);
    return true;
}

void preemption_unpin(struct preemption *preemption)
{
    if (preemption->cpu >= 0)
        sched_setaffinity(0, sizeof preemption->allowed, &preemption->allowed);
    preemption->cpu = -1;
}

uint64_t preemption_stamp(struct preemption *preemption)
{
    return preemption->cpu >= 0 ? thread_read_last_run(&preemption->files) : 0;
}

bool preemption_was_late(struct preemption *preemption)
{
    uint64_t delay = preemption->delay_ns = read_queued_ns(preemption) - preemption->queued_ns;
    preemption->promptness =
        MAX(MIN(preemption->promptness + (delay ? -1 : 1), MOST_VOTES), -MOST_VOTES);
    return delay > (preemption->promptness > 0 ? 0 : LONGEST_SWITCH);
}
