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
    CALL_RESTARTED, /* a wait with a timeout that goes on after a stop; its kind is not told */
};

enum call_purpose system_call_purpose(long number);

/* Whether its whole point is to let other threads run. */
bool system_call_gives_up_cpu(long number);

/* The address on which it sleeps, or 0. */
uint64_t system_call_futex(const struct thread_call *call);

/* Whether only another thread can end the wait: a futex without a timeout. */
bool system_call_waits_forever(const struct thread_call *call);

/* Whether a thread that is blocked there would go on as if it had not been stopped: with no error,
 * no short count, and no timeout that starts over. False for a call that is not known. */
bool system_call_survives_stop(const struct process *process, const struct thread_call *call);

/* Whether a stop can make the call fail with EINTR before it has done anything, so that it can be
 * made again. signal(7) lists most of these. */
bool system_call_fails_after_stop(long number);
