/* One run of `flow` traces a process at a time. */
#pragma once
#include <stdbool.h>

/* False while another run's clrlens is still there. A run whose clrlens has left may take long to
 * revert its methods: this then sends FLOW_WAITING, and waits for as long as `connection` lasts. */
bool session_lock_take(int connection);

/* Before the connection is closed. */
void session_lock_release(void);
