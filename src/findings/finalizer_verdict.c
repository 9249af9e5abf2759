/* One thread runs all finalizers. While one of them blocks, no other runs, and the objects that
 * wait for theirs are never freed. */
#include "base/alloc.h"
#include "base/text.h"
#include "findings/detectors.h"

#define STUCK_FOR (700 * MILLISECOND)

/* The runtime calls every finalizer from native code, or from its loop in System.GC. */
static uint32_t finalizer_frame(const struct tables *tables, uint32_t stack)
{
    uint32_t outermost = 0;
    for (; stack; stack = tables_stack(tables, stack).caller) {
        uint32_t id = tables_stack(tables, stack).frame;
        if (tables_frame(tables, id).kind == FRAME_MANAGED &&
            text_ends_with(tables_frame_name(tables, id), ".Finalize"))
            outermost = id;
    }
    return outermost;
}

static const struct view_thread *find_blocked_finalizer(struct view *view)
{
    ARRAY_EACH (thread, view->threads) {
        bool is_blocked =
            thread->is_blocked && !thread->is_stopped && thread->wait.reason != WAIT_GC;
        if (is_blocked && thread->wait.is_finalizer && (!view->is_instant || thread->waits_forever))
            return thread;
    }
    return NULL;
}

void detect_stuck_finalizer(struct view *view, struct verdict **verdicts)
{
    const struct tables *tables = view->tables;
    const struct view_thread *thread = find_blocked_finalizer(view);
    if (!thread)
        return;
    /* A finalizer that returns is followed by another wait, and so by another subject. */
    struct verdict verdict = {.kind = FINDING_FINALIZER_STUCK,
                              .subject = thread->activity.last_wait,
                              .hold_for = STUCK_FOR,
                              .known_age = thread->activity.since_wait_ns};
    verdict.may_lack_cpu = verdict.known_age < LONGEST_QUEUEING;
    uint32_t finalizer = finalizer_frame(tables, thread->stack);
    uint32_t place = telling_frame(tables, thread->stack);
    text_append(&verdict.summary, "The finalizer thread is stuck in ");
    append_place(&verdict.summary, tables, finalizer ? finalizer : place);
    text_append(&verdict.summary, ", so no other finalizer runs, and their objects are not freed.");
    text_append(&verdict.evidence, "it is %s\n",
                state_describe(STATE_BLOCKED, thread->wait.reason));
    append_stack(&verdict.evidence, tables, thread->stack);
    arrput(verdict.threads, (uint32_t)thread->tid);
    ARRAY_EACH (waiter, view->threads) {
        if (!waiter->is_blocked || waiter->wait.lock.kind != LOCK_FINALIZERS)
            continue;
        if (arrlenu(verdict.threads) == 1) {
            append_thread(&verdict.evidence, waiter);
            text_append(&verdict.evidence, " waits for the finalizers, in ");
            append_place(&verdict.evidence, tables, telling_frame(tables, waiter->stack));
            text_append(&verdict.evidence, "\n");
        }
        arrput(verdict.threads, (uint32_t)waiter->tid);
    }
    text_append(&verdict.method, "%s", tables_frame_name(tables, place));
    arrput(*verdicts, verdict);
}
