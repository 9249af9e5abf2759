/* The budget is a hundredth of a core: half for routine looks, and half for those that a trigger
 * wants at once. Both may run ahead of it a little, or a short recording would get only one look.
 * Between two walks of the heap, the requests that may be stalled are read again where they lie,
 * which costs far less. */
#include "recorder/await_watch.h"

#include <string.h>

#include "awaits/await_summary.h"
#include "base/alloc.h"
#include "clr/discover.h"
#include "findings/await_verdicts.h"
#include "os/clock.h"

enum { SHARE = 200 };

#define ADVANCE (250 * MILLISECOND)
#define SHORTEST_PERIOD (1500 * MILLISECOND)
#define PATIENCE_OF_USER (500 * MILLISECOND)
#define CONFIRMATION_DELAY (100 * MILLISECOND)

/* How much of a running thread's stack is searched, since its stack pointer is not known. */
enum { RUNNING_STACK_SIZE = 32 << 10 };

#define KESTREL_THREAD "Kestrel Timer"

void await_watch_forget(struct await_watch *watch)
{
    await_look_release(&watch->look);
    awaits_deinit(&watch->awaits);
    watch->walk_began = watch->walk_ended = 0;
    watch->is_looking = watch->is_worth_repeating = false;
}

static struct busy_thread *busy_threads(const struct view *view)
{
    struct busy_thread *threads = NULL;
    ARRAY_EACH (thread, view->threads) {
        bool is_idle = thread->is_blocked && thread->wait.reason == WAIT_WORK;
        uint64_t top = thread->stack_top;
        uint64_t start =
            thread->is_blocked ? thread->wait.lock.frames.start : top - RUNNING_STACK_SIZE;
        struct busy_thread busy = {(uint32_t)thread->tid, thread->stack, {start, top}, {0}};
        if (thread->is_blocked && thread->wait.reason == WAIT_TASK) {
            busy.wait = thread->wait.lock.frames;
            busy.words.end = MAX(top, busy.wait.end);
        }
        if (!is_idle && start && start < busy.words.end)
            arrput(threads, busy);
    }
    return threads;
}

static bool repeat(struct await_watch *watch, const struct view *view)
{
    watch->is_looking =
        watch->is_worth_repeating && await_look_repeat(watch->look, busy_threads(view));
    watch->is_repeating = watch->is_worth_repeating = watch->is_looking;
    watch->was_urgent = false;
    watch->cost_ns = 0;
    return watch->is_looking;
}

static void start(struct await_watch *watch, struct walker *walker, const struct view *view)
{
    AUTO(await_look_release) struct await_look *earlier = watch->look;
    watch->failure.message[0] = 0;
    watch->look = await_look_start(&walker->managed, walker->sites.names, walker->sites.tables,
                                   busy_threads(view), &watch->failure);
    if (watch->look && earlier)
        await_look_learn_from(watch->look, earlier);
    watch->is_looking = watch->is_worth_repeating = watch->look != NULL;
    watch->was_urgent = watch->is_urgent;
    watch->is_repeating = watch->is_urgent = false;
    watch->cost_ns = 0;
    watch->next_look = clock_now() + SHORTEST_PERIOD;
}

static enum look_state work(struct await_watch *watch, uint64_t deadline)
{
    enum look_state state;
    do
        state = await_look_step(watch->look);
    while (state == LOOK_GOES_ON && clock_now() < deadline);
    if (state == LOOK_DONE) {
        await_summarise(watch->look, &watch->awaits);
        watch->is_looking = false;
    }
    if (state == LOOK_DONE && !watch->is_repeating) {
        watch->walk_began = watch->look->began;
        watch->walk_ended = watch->awaits.time;
    }
    return state;
}

void await_watch_start(struct await_watch *watch, struct walker *walker, const struct view *view)
{
    if (!repeat(watch, view))
        start(watch, walker, view);
    if (watch->is_looking)
        watch->look->walk.patience_ns = PATIENCE_OF_USER;
}

bool await_watch_finish(struct await_watch *watch, uint64_t deadline)
{
    while (watch->is_looking && clock_now() < deadline)
        if (work(watch, deadline) == LOOK_WAITS)
            clock_sleep_until(clock_now() + HEAP_WAIT_TIME);
    return !watch->is_looking;
}

/* When the share that has been earned by then allows another look. */
static uint64_t affordable_at(uint64_t earned_at)
{
    return earned_at - MIN(earned_at, ADVANCE * SHARE);
}

bool await_watch_hurry(struct await_watch *watch)
{
    watch->is_urgent =
        !*watch->failure.message && clock_now() >= affordable_at(watch->urgent_earned_at);
    return watch->is_urgent || watch->is_looking;
}

/* An async Main always blocks on a task, so one such thread alone is no sign of anything. */
static bool may_give_findings(const struct view *view)
{
    size_t on_tasks = 0, on_locks = 0;
    if (process_is_iis_worker((pid_t)view->pid))
        return true;
    ARRAY_EACH (thread, view->threads) {
        if (strcmp(thread->name, KESTREL_THREAD) == 0)
            return true;
        if (thread->is_blocked && thread->wait.reason == WAIT_TASK)
            on_tasks += thread->tid == view->pid ? 1 : 2;
        on_locks += thread->is_blocked && thread->wait.lock.kind;
    }
    return on_tasks > 1 || (on_tasks && on_locks);
}

static void plan_next(struct await_watch *watch)
{
    uint64_t now = clock_now(), rest = watch->cost_ns * SHARE;
    uint64_t sharers = watch->was_urgent ? 1 : 1 + watch->others;
    uint64_t *earned_at = watch->was_urgent ? &watch->urgent_earned_at : &watch->routine_earned_at;
    *earned_at = MAX(*earned_at, now) + rest * sharers;
    uint64_t soonest = watch->is_repeating ? watch->next_look : now + SHORTEST_PERIOD;
    watch->next_look = MAX(soonest, affordable_at(watch->routine_earned_at));

    /* Requests that are too young to be stalled get one more reading, once they would be old
     * enough. */
    enum await_suspicion suspicion = awaits_suspicion(&watch->awaits);
    bool has_young = !watch->is_repeating && arrlenu(watch->awaits.requests);
    if (!watch->is_repeating && suspicion == AWAITS_UNCONFIRMED)
        watch->next_repeat = now + CONFIRMATION_DELAY;
    else
        watch->next_repeat = now + MAX(STALL_AGE, watch->is_repeating ? 2 * rest : 0);
    watch->has_suspicion = suspicion != AWAITS_CALM;
    watch->is_worth_repeating = watch->has_suspicion || has_young;
}

static void start_if_due(struct await_watch *watch, struct walker *walker, const struct view *view)
{
    uint64_t now = clock_now();
    bool may_wait = watch->look && watch->is_calm && !watch->is_shown && !watch->has_suspicion;
    if (!watch->is_urgent && now < watch->next_look + (may_wait ? SHORTEST_PERIOD : 0)) {
        if (watch->is_worth_repeating && now >= watch->next_repeat)
            repeat(watch, view);
    } else if (watch->is_urgent || watch->is_shown || may_give_findings(view)) {
        start(watch, walker, view);
    } else {
        await_watch_forget(watch);
        watch->next_look = now + SHORTEST_PERIOD / 4;
    }
}

void await_watch_poll(struct await_watch *watch, struct walker *walker, const struct view *view,
                      uint64_t deadline)
{
    if (view->reader && !watch->is_looking)
        start_if_due(watch, walker, view);
    if (!watch->is_looking)
        return;
    uint64_t cpu_before = clock_thread_cpu();
    enum look_state state = work(watch, deadline);
    watch->cost_ns += clock_thread_cpu() - cpu_before;
    if (state == LOOK_DONE)
        plan_next(watch);
    if (state == LOOK_DONE && watch->others)
        await_look_shed(watch->look);
}
