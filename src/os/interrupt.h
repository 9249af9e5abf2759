#pragma once
#include <stdbool.h>

/* From here on Ctrl-C, SIGTERM and SIGHUP cut a sleep short and are remembered, and a closed pipe
 * is a failed write. */
void interrupt_watch(void);

bool interrupt_seen(void);
