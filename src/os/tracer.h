/* Copies a thread by stopping it with ptrace for some microseconds.
 *
 * A tracer that stopped would leave that thread stopped. So the tracing is done by a child that
 * is outside the terminal's job control, ends with its parent, never waits for its parent, and is
 * killed by a timer if it stalls while attached. The kernel lets go of a dead tracer's threads.
 *
 * The process must not notice a stop. A thread is attached to for one stop at a time, and never
 * while createdump runs (dump_guard.h). It is left alone if it is blocked in a call that a stop
 * would disturb, and if the stop catches it entering such a call, the call is restarted. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "os/trace_result.h"

#ifdef _WIN32
#define TRACER_NAME "suspension" /* see windows/tracer.c */
#else
#define TRACER_NAME "ptrace"
#endif

struct tracer;

struct tracer *tracer_create(void);
void tracer_destroy(struct tracer *tracer);

/* Starts the child, which otherwise waits for the first request. It keeps a copy of the heap as it
 * was then, so a long run calls this while the heap is small. */
void tracer_start(struct tracer *tracer);

/* Queues a thread, whose stack is copied up to `stack_top` if that is known. False if the queue
 * is full. Each request that is accepted gets one result. */
bool tracer_request(struct tracer *tracer, pid_t pid, pid_t tid, uint64_t stack_top);

/* The same for a thread that works in brief bursts. The tracer takes the thread's CPU at random
 * moments, `period_ns` apart on average, and stops it once it was found running there
 * (linux/preemption.h). That may be never. False also where the system has no means for this. */
bool tracer_seek(struct tracer *tracer, pid_t pid, pid_t tid, uint64_t stack_top,
                 uint64_t period_ns);

/* Changes the period of a search. At 0 it ends soon, with TRACE_BLOCKED unless it has just found
 * the thread. */
void tracer_pace_search(struct tracer *tracer, pid_t tid, uint64_t period_ns);

/* Starts on the queue. */
void tracer_submit(struct tracer *tracer);

/* Whether any request still lacks its result. */
bool tracer_busy(const struct tracer *tracer);

/* Waits until some result is ready, or until `deadline`. */
void tracer_wait(struct tracer *tracer, uint64_t deadline);

/* Takes one result, if any is ready. It is valid until the next request. */
bool tracer_collect(struct tracer *tracer, struct trace_result *result);

/* Whether ptrace is allowed at all here. It stops nothing to find out. */
bool tracer_available(void);
