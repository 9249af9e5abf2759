#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "findings/detectors.h"

#define STARVED_FOR (150 * MILLISECOND)

enum { BLOCKED_FOR_EACH_RUNNING = 3, MOST_PLACES_TOLD = 5 };

/* How source code spells the wait on a task that a stack shows. */
static const char *task_wait_spelling(const struct tables *tables, uint32_t stack)
{
    static const struct {
        const char *part, *spelling;
    } spellings[] = {
        {"Task.GetResultCore", ".Result"},
        {"Task.get_Result", ".Result"},
        {"TaskAwaiter.", ".GetAwaiter().GetResult()"},
        {"Task.WaitAll", "Task.WaitAll()"},
        {"Task.WaitAny", "Task.WaitAny()"},
        {"Task.Wait", ".Wait()"},
    };
    for (; stack; stack = tables_stack(tables, stack).caller) {
        struct frame frame = tables_frame(tables, tables_stack(tables, stack).frame);
        if (frame.application || frame.library)
            break;
        for (size_t i = 0; i < COUNT_OF(spellings); i++)
            if (strstr(tables_string(tables, frame.name), spellings[i].part))
                return spellings[i].spelling;
    }
    /* The JIT has inlined the method that would tell. */
    return ".Result or .Wait()";
}

/* The package's method that `place` called, if the wait is inside one; otherwise 0. */
static uint32_t package_call(const struct tables *tables, uint32_t stack, uint32_t place)
{
    uint32_t call = 0;
    for (; stack; stack = tables_stack(tables, stack).caller) {
        uint32_t id = tables_stack(tables, stack).frame;
        if (id == place)
            break;
        if (tables_frame(tables, id).library)
            call = id;
    }
    return call;
}

static void append_blocking_call(char **text, const struct tables *tables,
                                 const struct view_thread *thread)
{
    uint32_t stack = thread->stack;
    uint32_t place = telling_frame(tables, stack);
    uint32_t call = package_call(tables, stack, place);
    text_append(text, "%s", state_describe(STATE_BLOCKED, thread->wait.reason));
    if (call) {
        AUTO(heap_release) char *name = text_escape(tables_frame_name(tables, call));
        text_append(text, ", by %s", name);
    } else if (thread->wait.reason == WAIT_TASK) {
        text_append(text, ", by %s", task_wait_spelling(tables, stack));
    }
    text_append(text, " in ");
    append_place(text, tables, place);
}

static void describe(struct view *view, struct verdict *verdict, const struct view_thread **blocked,
                     uint64_t queued, size_t workers)
{
    const struct tables *tables = view->tables;
    AUTO(interner_deinit) struct interner calls = {0};
    AUTO(array_release) struct tally *tallies = NULL;
    AUTO(array_release) uint32_t *places = NULL;
    ARRAY_EACH (each, blocked) {
        const struct view_thread *thread = *each;
        arrput(verdict->threads, (uint32_t)thread->tid);
        AUTO(array_release) char *call = NULL;
        append_blocking_call(&call, tables, thread);
        uint32_t index = interner_add(&calls, call);
        if (index == arrlenu(places))
            arrput(places, telling_frame(tables, thread->stack));
        tally_add(&tallies, index);
    }
    text_append(&verdict->summary,
                "%zu of %zu thread pool workers are blocked while %" PRIu64
                " work %s queued; most are %s.",
                arrlenu(verdict->threads), workers, queued, queued == 1 ? "item is" : "items are",
                (const char *)interner_key(&calls, tallies->value));
    for (size_t i = 0; i < MIN(arrlenu(tallies), MOST_PLACES_TOLD); i++)
        text_append(&verdict->evidence, "%u %s\n", tallies[i].count,
                    (const char *)interner_key(&calls, tallies[i].value));
    text_append(&verdict->method, "%s", tables_frame_name(tables, places[tallies->value]));
}

void detect_pool_starvation(struct view *view, struct verdict **verdicts)
{
    AUTO(array_release) const struct view_thread **blocked = NULL;
    size_t workers = 0, running = 0;
    ARRAY_EACH (thread, view->threads) {
        if (!is_pool_worker(thread))
            continue;
        workers++;
        /* Waits inside the runtime, as for the GC or the JIT, are not the work item's doing. */
        enum wait_reason reason = thread->wait.reason;
        if (!thread->is_blocked || reason == WAIT_UNKNOWN || reason == WAIT_GC ||
            thread->wait.imposed)
            running++;
        else if (!thread->wait.pool_idle)
            arrput(blocked, thread);
    }
    if (arrlenu(blocked) < MAX(1, BLOCKED_FOR_EACH_RUNNING * running))
        return;
    uint64_t queued = view->reader->queued_work(view);
    if (!queued)
        return;
    struct verdict verdict = {.kind = FINDING_POOL_STARVATION, .hold_for = STARVED_FOR};
    size_t in_locks = 0;
    ARRAY_EACH (thread, blocked)
        in_locks += (*thread)->wait.reason == WAIT_LOCK;
    verdict.may_lack_cpu = in_locks * 2 > arrlenu(blocked);
    describe(view, &verdict, blocked, queued, workers);
    arrput(*verdicts, verdict);
}
