#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "findings/detectors.h"

/* On a starved machine, a sound suspension can take tens of milliseconds. */
#define STALL_SUSPECTED (20 * MILLISECOND)
#define STALL_CERTAIN (200 * MILLISECOND)

enum { HEAVY_PERCENT = 25 };

static void add_victims(const struct view *view, struct verdict *verdict, pid_t except)
{
    ARRAY_EACH (thread, view->threads)
        if (thread->is_blocked && thread->wait.reason == WAIT_GC && thread->tid != except)
            arrput(verdict->threads, (uint32_t)thread->tid);
}

/* A thread that runs, or waits inside the runtime, holds up every GC for a moment. One instant
 * therefore proves a stall only of a thread that has blocked of its own accord. */
static const struct view_thread *find_culprit(struct view *view)
{
    if (!view->gc.is_paused)
        return NULL;
    if (!view->is_instant && view->time < view->gc.paused_at + STALL_SUSPECTED)
        return NULL;
    const struct view_thread *culprit = view_find_thread(view, view->reader->gc_blocker(view));
    if (culprit && view->is_instant && (!culprit->is_blocked || culprit->wait.imposed))
        return NULL;
    return culprit;
}

/* The innermost frame that has a name. */
static uint32_t named_frame(const struct tables *tables, uint32_t stack)
{
    struct stack_node node = tables_stack(tables, stack);
    while (node.caller && frame_is_unnamed(tables, node.frame))
        node = tables_stack(tables, node.caller);
    return node.frame;
}

static bool detect_stall(struct view *view, struct verdict **verdicts)
{
    const struct tables *tables = view->tables;
    const struct view_thread *culprit = find_culprit(view);
    if (!culprit)
        return false;
    struct verdict verdict = {.kind = FINDING_GC_STALL,
                              .subject = view->gc.paused_at + (uint64_t)culprit->tid,
                              .hold_for = STALL_CERTAIN,
                              .known_age = view->time - view->gc.paused_at};
    arrput(verdict.threads, (uint32_t)culprit->tid);
    add_victims(view, &verdict, culprit->tid);
    text_append(&verdict.summary, "A GC cannot start, and holds up all managed code, because ");
    append_thread(&verdict.summary, culprit);
    text_append(&verdict.summary, " does not let itself be suspended.");

    uint32_t stack = culprit->stack;
    text_append(&verdict.evidence, "it is %s in cooperative mode, in ",
                culprit->is_blocked ? "blocked" : "running");
    append_place(&verdict.evidence, tables, named_frame(tables, stack));
    text_append(&verdict.evidence, "\n");
    append_stack(&verdict.evidence, tables, stack);
    const struct view_thread *suspender = view_find_thread(view, view->reader->gc_suspender(view));
    if (suspender) {
        append_thread(&verdict.evidence, suspender);
        if (view->is_instant)
            text_append(&verdict.evidence, " is trying to suspend the runtime\n");
        else
            text_append(&verdict.evidence,
                        " has been trying to suspend the runtime for at least %s\n",
                        duration_format(verdict.known_age).text);
    }
    text_append(&verdict.method, "%s", tables_frame_name(tables, telling_frame(tables, stack)));
    arrput(*verdicts, verdict);
    return true;
}

static void judge_window(struct gc_history *history, uint64_t paused_total, uint64_t now)
{
    uint64_t length = now - history->window_start;
    uint64_t paused = paused_total - history->paused_before_window;
    bool heavy = paused * 100 >= length * HEAVY_PERCENT;
    history->heavy_ns = heavy ? history->heavy_ns + length : 0;
    history->heavy_paused_ns = heavy ? history->heavy_paused_ns + paused : 0;
    history->window_start = now;
    history->paused_before_window = paused_total;
    history->inconclusive = false;
}

/* The threads that run managed code between the pauses are the ones that allocate. Takes those
 * that are hot, or ran less than `within_ns` ago, or wait for the GC. False if there are none. */
static bool add_allocators(struct view *view, struct verdict *verdict, uint64_t within_ns)
{
    const struct tables *tables = view->tables;
    AUTO(array_release) struct tally *places = NULL;
    ARRAY_EACH (thread, view->threads) {
        const struct thread_activity *activity = &thread->activity;
        bool ran = activity->is_hot || activity->since_run_ns < within_ns;
        bool allocator = false;
        for (uint64_t i = 0; ran && i < MIN(activity->stack_count, RECENT_STACKS); i++) {
            uint32_t place = telling_frame(tables, activity->stacks[i]);
            if (tables_frame(tables, place).kind != FRAME_MANAGED)
                continue;
            tally_add(&places, place);
            allocator = true;
        }
        if (thread->is_blocked && thread->wait.reason == WAIT_GC) {
            tally_add(&places, telling_frame(tables, thread->stack));
            allocator = true;
        }
        if (allocator)
            arrput(verdict->threads, (uint32_t)thread->tid);
    }
    if (!places)
        return false;
    text_append(&verdict->evidence, "around the pauses, threads were most often in ");
    append_place(&verdict->evidence, tables, places->value);
    text_append(&verdict->evidence, "\n");
    text_append(&verdict->method, "%s", tables_frame_name(tables, places->value));
    return true;
}

void detect_gc_trouble(struct view *view, struct gc_history *history, struct verdict **verdicts)
{
    uint64_t now = view->time;
    history->has_seen_pause = view->gc.paused_at != 0;
    if (!history->window_start) {
        history->window_start = now;
        history->inconclusive = true;
    }
    /* A stall or a stop is one endless pause, which says nothing of how much is allocated. The
     * window stays open while a stall is only suspected: most such pauses turn out sound. */
    const struct view_thread *first = view_find_thread(view, view->pid);
    bool stopped = first && first->is_stopped;
    bool suspected = !stopped && detect_stall(view, verdicts);
    if (!suspected || !history->suspected_since)
        history->suspected_since = suspected ? now : 0;
    if (stopped || (suspected && now >= history->suspected_since + STALL_CERTAIN)) {
        history->inconclusive = false;
        history->heavy_ns = history->heavy_paused_ns = 0;
        history->window_start = now;
        history->paused_before_window = view->gc.paused_total_ns;
    } else if (!suspected && now >= history->window_start + history->window_ns) {
        judge_window(history, view->gc.paused_total_ns, now);
    }
    if (!history->heavy_ns)
        return;
    struct verdict verdict = {.kind = FINDING_GC_HEAVY,
                              .known_age = now - history->window_start + history->heavy_ns};
    text_append(&verdict.summary, "Managed code was paused for the GC %.0f%% of the time.",
                100.0 * (double)history->heavy_paused_ns / (double)history->heavy_ns);
    text_append(&verdict.evidence, "paused for %s of %s\n",
                duration_format(history->heavy_paused_ns).text,
                duration_format(history->heavy_ns).text);
    /* Under Server GC, the thread that asks for a GC blocks before the pause begins. If its wait is
     * classified in that gap, it is not known to be for the GC, and a long pause cools the thread.
     */
    if (!add_allocators(view, &verdict, 0))
        add_allocators(view, &verdict, verdict.known_age);
    arrput(*verdicts, verdict);
}
