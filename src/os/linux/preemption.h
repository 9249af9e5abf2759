/* Takes a CPU at a chosen moment, and tells from which thread.
 *
 * A stop takes longer to arrange than a burst of a web server's work lasts, so it finds such a
 * thread at the places where it loses a CPU. The thread from which a timer has just taken the CPU
 * for us is a fair sample instead, and holds still for as long as we stay. The kernel stamps both
 * threads of a switch with the same time, which shows as se.exec_start in /proc/PID/task/TID/sched.
 */
#pragma once
#include <sched.h>

#include "os/thread.h"

struct preemption {
    struct process self;
    struct thread_files files;
    cpu_set_t allowed;  /* as we were started */
    int cpu;            /* the one that we are pinned to, or -1 */
    uint64_t queued_ns; /* our total of waits for a CPU, before the latest sleep */
    uint64_t delay_ns;  /* how long we waited after it, once preemption_was_late has been asked */
    int promptness;     /* how many more of the latest switches had no such wait than had one */
};

/* Kernels before 6.15 can be built without that file. */
bool preemption_is_possible(void);

/* For a process with one thread. */
void preemption_init(struct preemption *preemption);

/* Call it just before the sleep. False if `cpu` may not be used. */
bool preemption_pin(struct preemption *preemption, unsigned cpu);

/* Call it before a thread is stopped, which must never depend on our getting one certain CPU. */
void preemption_unpin(struct preemption *preemption);

/* Call it first after the sleep. Returns what thread_read_last_run gives for the thread that had
 * the CPU, or 0. */
uint64_t preemption_stamp(struct preemption *preemption);

/* Whether the scheduler made us wait after the sleep. The thread may then have given way itself. */
bool preemption_was_late(struct preemption *preemption);
