/* What came of a request to the tracer. */
#pragma once
#include <errno.h>
#include <stdbool.h>

#include "arch/registers.h"
#include "os/system_calls.h"

/* Why the tracer chose not to stop a thread. */
enum { TRACE_BLOCKED = EWOULDBLOCK, TRACE_DUMPING = EBUSY };

struct trace_result {
    int error;        /* an errno value; `copy` then has only its ids */
    long system_call; /* the one that it was in, or -1 */
    bool in_kernel;   /* in such a call, or in a page fault */
    bool was_on_cpu;  /* it did not have to be given one in order to stop */
    unsigned stops;   /* how many it took */
    struct thread_copy copy;
};

/* Whether a stop tells where CPU time goes. It does not if the thread had given up its CPU. */
static inline bool trace_shows_work(const struct trace_result *result)
{
    return !result->error && (result->was_on_cpu || !system_call_gives_up_cpu(result->system_call));
}
