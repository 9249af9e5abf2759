/* Which Monitor a thread waits for, where the DAC stands in for layouts. */
#pragma once
#include "clr/monitor_wait.h"
#include "clr/threads.h"

/* `stack` is the part of the thread's stack that the runtime's own frames take. */
struct monitor_wait dac_monitor_wait(struct managed_threads *threads, pid_t tid,
                                     struct address_range stack);
