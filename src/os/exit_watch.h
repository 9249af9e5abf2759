/* How a process ends that need not be our child. */
#pragma once
#include "os/process.h"

struct exit_watch {
    int pidfd;
    bool may_inspect; /* otherwise /proc shows 0 for any status */
};

/* While the process lives. */
struct exit_watch exit_watch_open(const struct process *process);
void exit_watch_close(struct exit_watch *watch);

/* Whether all its threads have ended, or at least begun to where the kernel does not tell. */
bool exit_watch_has_ended(const struct exit_watch *watch, const struct process *process);

/* Once it has ended: its status as waitpid gives it. After its parent has collected it, only
 * Linux 6.15 and later still tell. */
bool exit_watch_status(const struct exit_watch *watch, const struct process *process, int *status);
