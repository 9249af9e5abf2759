#include "capture/record.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/units.h"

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

const char *event_level_name(uint32_t level)
{
    static const char *const names[] = {"always",  "critical",      "error",
                                        "warning", "informational", "verbose"};
    return names[MIN(level, LEVEL_VERBOSE)];
}

const char *outgoing_kind_name(enum outgoing_kind kind)
{
    return kind == OUTGOING_HTTP ? "http" : "sql";
}

const char *allocation_heap_name(uint32_t heap)
{
    static const char *const names[] = {"small", "large", "pinned"};
    return names[heap < COUNT_OF(names) ? heap : ALLOCATED_SMALL];
}

struct trace_text trace_id_format(struct trace_id trace)
{
    struct trace_text digits = {""};
    if (trace.high || trace.low)
        snprintf(digits.text, sizeof digits.text, "%016" PRIx64 "%016" PRIx64, trace.high,
                 trace.low);
    return digits;
}

const char *state_describe(uint32_t state, uint32_t wait)
{
    static const char *const waits[WAIT_COUNT] = {
        [WAIT_UNKNOWN] = "blocked",
        [WAIT_LOCK] = "blocked on a lock",
        [WAIT_SLEEP] = "blocked in a sleep",
        [WAIT_TASK] = "blocked on a task",
        [WAIT_IO] = "blocked on I/O",
        [WAIT_GC] = "blocked by the GC",
        [WAIT_WORK] = "idle, waiting for work",
        [WAIT_THREAD] = "blocked on another thread",
        [WAIT_SIGNAL] = "blocked on an event or semaphore",
    };
    return state == STATE_BLOCKED ? waits[wait] : thread_state_name(state);
}

uint64_t gc_pause_blur(uint64_t interval_ns)
{
    return MAX(100 * MILLISECOND, 2 * interval_ns);
}

struct finding finding_copy(const struct finding *finding)
{
    struct finding copy = *finding;
    copy.threads = NULL;
    ARRAY_EACH (tid, finding->threads)
        arrput(copy.threads, *tid);
    return copy;
}
