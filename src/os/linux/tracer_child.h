/* The process that stops and copies threads for tracer.c. */
#pragma once
#include <signal.h>

#include "base/units.h"
#include "os/linux/stop_table.h"

/* The child is killed if it stalls for this long while it holds a thread. */
#define LONGEST_STALL (200 * MILLISECOND)

/* Asks the child to finish the stops that it has begun, and to end. Killing it could leave a thread
 * with a call that has failed and is not yet restarted. */
#define CLOSING_SIGNAL SIGUSR1

/* Call it in a child of helper_fork. */
_Noreturn void tracer_child_run(struct stop_table *table, pid_t parent);
