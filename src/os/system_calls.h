/* What a thread is doing in a system call. */
#pragma once
#include "os/thread.h"

enum call_purpose {
    CALL_OTHER,
    CALL_YIELD,
    CALL_FUTEX,
    CALL_SLEEP,
    CALL_POLL, /* waits until some descriptor is ready */
    CALL_TRANSFER,
};

enum call_purpose system_call_purpose(long number);

/* Whether its whole point is to let other threads run. */
bool system_call_gives_up_cpu(long number);

/* Whether only another thread can end the wait: a futex without a timeout. */
bool system_call_waits_forever(const struct thread_call *call);
