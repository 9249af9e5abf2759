/* What the pending awaits of a view show. These append their verdicts to a growing array. */
#pragma once
#include "base/units.h"
#include "findings/verdict.h"

/* A younger request is not stalled. */
#define STALL_AGE (2 * SECOND)

/* Call it after the detectors of graver kinds. */
void detect_request_stalls(struct view *view, struct verdict **verdicts);

/* A thread that blocks on a task whose continuation only that thread can run. */
void detect_context_deadlocks(struct view *view, struct verdict **verdicts);

/* The thread that must go on before a thread's wait for a task can end, or 0. */
pid_t task_wait_runner(const struct view *view, const struct view_thread *thread);

enum await_suspicion {
    AWAITS_CALM,
    AWAITS_CONFIRMED,   /* a finding may rest on them */
    AWAITS_TOO_YOUNG,   /* a request of unknown age has not yet been watched for long enough */
    AWAITS_UNCONFIRMED, /* a finding needs a second look */
};

enum await_suspicion awaits_suspicion(const struct awaits *awaits);
