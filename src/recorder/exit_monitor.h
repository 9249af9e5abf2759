/* Follows one process to its end, and gathers what explains that end. */
#pragma once
#include "findings/crash_verdict.h"
#include "os/cgroup.h"
#include "os/exit_hold.h"
#include "os/exit_watch.h"

/* The kernel's counts of kills for lack of memory. */
struct oom_counts {
    int64_t in_cgroup, on_host;
};

/* Times are of the monotonic clock. */
struct exit_monitor {
    struct process process;
    struct death death;
    struct walker *walker; /* NULL once the recorder has dropped it, or if it cannot be read */
    uint64_t ended_at;     /* 0 while it lives */

    struct exit_watch watch;
    struct exit_holder *holder;
    struct exit_hold *hold; /* NULL if it cannot be held */
    struct error obstacle;
    bool dumps_on_crash;
    uint64_t socket_removed_at; /* when its runtime was seen to shut down */

    struct memory_cgroup cgroup;
    struct oom_counts oom_before, oom_latest; /* a kill is counted a moment before it shows */
    uint64_t next_oom_reading, oom_readings;
};

/* NULL if the process is gone already. `holder` is NULL if there is none, and `no_holder` says why.
 * `walker` is NULL if the process's memory cannot be read. */
struct exit_monitor *exit_monitor_create(pid_t pid, const char *name, struct walker *walker,
                                         struct exit_holder *holder, const struct error *no_holder);
void exit_monitor_destroy(struct exit_monitor *monitor);

/* Call it at least once in each period: a crashed process waits for it. */
void exit_monitor_poll(struct exit_monitor *monitor);

#define EXIT_POLL_PERIOD (90 * MILLISECOND)

void exit_monitor_tell_status(struct exit_monitor *monitor, int status);

/* Once it has ended: whether that is known to have been in good order. */
bool exit_monitor_is_orderly(const struct exit_monitor *monitor);
