#include "capture/record.h"

const char *thread_state_name(uint32_t state)
{
    static const char *const names[STATE_COUNT] = {"running", "runnable", "blocked", "stopped"};
    return names[state < STATE_COUNT ? state : STATE_BLOCKED];
}

const char *wait_reason_name(uint32_t wait)
{
    static const char *const names[WAIT_COUNT] = {"",   "lock", "sleep",  "task",  "io",
                                                  "gc", "work", "thread", "signal"};
    return names[wait < WAIT_COUNT ? wait : WAIT_UNKNOWN];
}
