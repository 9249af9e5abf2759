/* The helper of os/exit_hold.h, which traces dying processes. */
#pragma once
#include "os/linux/hold_table.h"

/* Call it just after helper_fork. `removals` is the inotify instance that watches the sockets. */
_Noreturn void exit_tracer_run(struct hold_table *table, int removals, pid_t parent);
