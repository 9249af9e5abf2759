/* What the runtime notes of a thread that waits in a Monitor. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct monitor_wait {
    uint64_t sync_block; /* 0 if the thread is in no Monitor */
    bool is_wait;        /* in Monitor.Wait and not yet pulsed; otherwise it is trying to enter */
    bool is_endless;
};
