/* A thread spins if it never blocks and never leaves one method. A worker that is just as busy
 * with one request after another has nothing in common to all its stacks but its loop. */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/continuation.h"
#include "findings/detectors.h"

#define SPINNING_FOR (300 * MILLISECOND)

enum { FEWEST_STACKS = 2, FEWEST_TO_RANK = 16 };

/* The innermost frame that every stack has: one of the application's, if the first has any, or
 * else one of a package's. */
static uint32_t common_frame(const struct tables *tables, const uint32_t *stacks, size_t count)
{
    uint32_t telling = telling_frame(tables, stacks[0]);
    bool in_package = tables_frame(tables, telling).library;
    for (uint32_t at = stacks[0]; at; at = tables_stack(tables, at).caller) {
        uint32_t id = tables_stack(tables, at).frame;
        struct frame frame = tables_frame(tables, id);
        bool eligible = id == telling || frame.application || (in_package && frame.library);
        if (!eligible && resumes_await(tables_string(tables, frame.name)))
            break;
        size_t sharing = 0;
        while (eligible && sharing < count && stack_has_method(tables, stacks[sharing], frame.name))
            sharing++;
        if (sharing == count)
            return id;
    }
    return 0;
}

/* One that has wanted a CPU for most of its life needs no long watch. */
static bool busy_since_birth(const struct thread_activity *activity)
{
    return activity->cpu_ns >= 100 * MILLISECOND &&
           activity->cpu_ns + activity->queued_ns >= activity->age_ns / 10 * 7;
}

static void detect_busy_thread(struct view *view, const struct view_thread *thread,
                               struct verdict **verdicts)
{
    const struct tables *tables = view->tables;
    const struct thread_activity *activity = &thread->activity;
    uint32_t stacks[RECENT_STACKS];
    size_t count = MIN(activity->stack_count - activity->stacks_at_wait, RECENT_STACKS);
    for (size_t i = 0; i < count; i++)
        stacks[i] = activity->stacks[(activity->stack_count - 1 - i) % RECENT_STACKS];
    uint32_t loop = count >= FEWEST_STACKS ? common_frame(tables, stacks, count) : 0;
    if (!loop)
        return;
    bool pool_worker = strcmp(thread->name, POOL_WORKER_NAME) == 0;
    struct verdict verdict = {
        .kind = FINDING_BUSY_THREAD,
        .subject = activity->last_wait << 22 | (uint64_t)thread->tid,
        .hold_for = busy_since_birth(activity) && !pool_worker ? 0 : SPINNING_FOR,
        .known_age = activity->since_wait_ns,
    };
    AUTO(array_release) struct tally *methods = NULL;
    for (size_t i = 0; i < count; i++)
        tally_add(&methods, tables_frame(tables, telling_frame(tables, stacks[i])).name);
    /* A few stacks cannot tell which of the loop's callees is the hottest. */
    bool ranked = methods->count == count || count >= FEWEST_TO_RANK;
    uint32_t hottest = loop;
    for (size_t i = count; ranked && i-- > 0;)
        if (tables_frame(tables, telling_frame(tables, stacks[i])).name == methods->value)
            hottest = telling_frame(tables, stacks[i]);

    arrput(verdict.threads, (uint32_t)thread->tid);
    append_thread(&verdict.summary, thread);
    verdict.summary[0] = 'T';
    text_append(&verdict.summary, " spins in ");
    append_place(&verdict.summary, tables, hottest);
    text_append(&verdict.summary, ".");
    text_append(&verdict.evidence, "it has used %s of CPU time, and was not seen to wait\n",
                duration_format(activity->cpu_ns).text);
    text_append(&verdict.evidence, "its last %zu stacks are all under ", count);
    append_place(&verdict.evidence, tables, loop);
    if (methods->value != tables_frame(tables, loop).name)
        text_append(&verdict.evidence, ", %u of them in %s", methods->count,
                    tables_string(tables, methods->value));
    text_append(&verdict.evidence, "\n");
    text_append(&verdict.method, "%s", tables_frame_name(tables, hottest));
    arrput(*verdicts, verdict);
}

static bool mostly_paused(const struct view *view, const struct gc_history *history)
{
    uint64_t paused = view->gc.paused_total_ns - history->paused_before_window;
    return (paused + history->heavy_paused_ns) * 2 >
           view->time - history->window_start + history->heavy_ns;
}

/* GC after GC keeps any thread in one method, however little it has to do there. */
static bool is_held(const struct view_thread *thread, bool by_many_gcs)
{
    return (by_many_gcs && thread->wait.reason == WAIT_GC) || thread->is_stopped;
}

void detect_busy_threads(struct view *view, const struct gc_history *history,
                         struct verdict **verdicts)
{
    /* The thread that tries to suspend the others spins too, but it is not the cause. */
    const struct view_gc *gc = &view->gc;
    bool stalled = gc->is_paused && gc->seen_at > gc->paused_at + SPINNING_FOR / 3;
    pid_t suspender = stalled ? view->reader->gc_suspender(view) : 0;
    bool by_many_gcs = mostly_paused(view, history);
    ARRAY_EACH (thread, view->threads)
        if (thread->activity.is_hot && thread->tid != suspender && !is_held(thread, by_many_gcs))
            detect_busy_thread(view, thread, verdicts);
}
