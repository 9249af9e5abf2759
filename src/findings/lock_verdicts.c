/* Each blocked thread waits for one lock, and each lock has one owner, so following waiter to
 * owner either ends or runs into a cycle. */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "findings/await_verdicts.h"
#include "findings/detectors.h"

enum { MOST_LINKS_TOLD = 32, MOST_CONTENDED_LOCKS = 8, LONG_QUEUE = 32 };

/* How long a lock must stay contended. The runtime's own locks, and any whose owner runs code for
 * the first time, are contended at every start. */
#define PATIENCE (50 * MILLISECOND)
#define PATIENCE_WITH_RUNNING_OWNER (500 * MILLISECOND)
#define PATIENCE_WITH_RUNTIME (700 * MILLISECOND)
#define PATIENCE_AT_FIRST_USE (5 * SECOND)

struct waiter {
    const struct view_thread *thread;
    struct lock lock;
    const struct waiter *visited_from;
    struct waiter *cycle; /* the first of the cycle that it is in or stuck behind */
    bool in_cycle;
};

static int by_tid(const void *left, const void *right)
{
    return ORDER(((const struct waiter *)left)->thread->tid,
                 ((const struct waiter *)right)->thread->tid);
}

/* A reader that is itself stuck, or 0. */
static pid_t find_stuck_reader(struct view *view, const struct waiter *waiters,
                               const struct lock *lock)
{
    enum { MOST_ASKED = 256 };
    size_t asked = 0;
    ARRAY_EACH (other, waiters)
        if (other->lock.address != lock->address && other->thread->waits_forever &&
            asked++ < MOST_ASKED && view->reader->has_reader(view, lock, other->thread->tid))
            return other->thread->tid;
    return 0;
}

/* Each reader holds up a writer, and with it the readers that have come later. */
static void name_readers(struct view *view, struct waiter *waiters)
{
    struct {
        uint64_t key;
        pid_t value;
    } *readers = NULL;
    ARRAY_EACH (waiter, waiters) {
        struct lock *lock = &waiter->lock;
        if (lock->owner || !lock->readers)
            continue;
        if (hmgeti(readers, lock->address) < 0) {
            pid_t reader = find_stuck_reader(view, waiters, lock);
            hmput(readers, lock->address, reader);
        }
        lock->owner = hmget(readers, lock->address);
        lock->is_owner_reader = lock->owner != 0;
    }
    hmfree(readers);
}

static struct waiter *find_waiters(struct view *view)
{
    struct waiter *waiters = NULL;
    ARRAY_EACH (thread, view->threads) {
        struct waiter waiter = {.thread = thread};
        if (thread->is_blocked && thread->wait.lock.kind &&
            view->reader->read_lock(view, thread, &waiter.lock))
            arrput(waiters, waiter);
        waiter.lock = (struct lock){.kind = LOCK_TASK, .owner = task_wait_runner(view, thread)};
        if (waiter.lock.owner && !thread->wait.lock.kind)
            arrput(waiters, waiter);
    }
    ARRAY_SORT(waiters, by_tid);
    name_readers(view, waiters);
    return waiters;
}

/* A wait with a timeout ends by itself, so it is no link of a deadlock. Nor is a thread's wait
 * for itself: Thread.CurrentThread.Join() is a common way to keep a program alive. */
static struct waiter *blocker_of(struct waiter *waiters, const struct waiter *waiter)
{
    struct waiter key = {.thread = &(struct view_thread){.tid = waiter->lock.owner}};
    bool is_stuck = waiter->thread->waits_forever && waiter->lock.owner != waiter->thread->tid;
    return is_stuck ? ARRAY_FIND(waiters, &key, by_tid) : NULL;
}

/* If none of a cycle's threads has run since it was seen blocked, then what was read of their
 * locks in between was all true at once. */
static void mark_cycle(struct view *view, struct waiter *waiters, struct waiter *entrance)
{
    struct waiter *first = entrance, *at = entrance;
    do {
        if (!view->reader->has_stayed_blocked(view, at->thread))
            return;
        first = MIN(first, at);
    } while ((at = blocker_of(waiters, at)) != entrance);
    do {
        at->cycle = first;
        at->in_cycle = true;
    } while ((at = blocker_of(waiters, at)) != entrance);
}

static void mark_cycles(struct view *view, struct waiter *waiters)
{
    ARRAY_EACH (start, waiters) {
        struct waiter *end = start;
        for (; end && !end->visited_from; end = blocker_of(waiters, end))
            end->visited_from = start;
        if (end && end->visited_from == start)
            mark_cycle(view, waiters, end);
        for (struct waiter *at = start; end && at != end; at = blocker_of(waiters, at))
            at->cycle = end->cycle;
    }
}

static void append_lock(char **text, struct view *view, const struct lock *lock)
{
    AUTO(heap_release) char *description = view->reader->describe_lock(view, lock);
    AUTO(heap_release) char *escaped = text_escape(description);
    text_append(text, "%s", escaped);
}

static uint32_t place_of(const struct view *view, const struct view_thread *thread)
{
    return telling_frame(view->tables, thread->stack);
}

/* Of the work for which the runtime holds a lock, only a static constructor is the user's code. */
static void append_constructor(char **text, const struct view *view, const struct lock *lock,
                               const struct view_thread *owner)
{
    const struct tables *tables = view->tables;
    uint32_t stack = lock->kind == LOCK_RUNTIME ? owner->stack : 0;
    for (; stack; stack = tables_stack(tables, stack).caller) {
        uint32_t frame = tables_stack(tables, stack).frame;
        if (strstr(tables_frame_name(tables, frame), "..cctor")) {
            text_append(text, ", which runs the static constructor ");
            append_place(text, tables, frame);
            return;
        }
    }
}

static void append_link(char **text, struct view *view, const struct waiter *waiter,
                        const struct waiter *owner)
{
    append_thread(text, waiter->thread);
    text_append(text, ", in ");
    append_place(text, view->tables, place_of(view, waiter->thread));
    text_append(text, ", waits for ");
    if (waiter->lock.kind == LOCK_TASK) {
        text_append(text, "a task that runs on ");
        append_thread(text, owner->thread);
    } else {
        append_lock(text, view, &waiter->lock);
    }
    if (!lock_is_thread(waiter->lock.kind)) {
        text_append(text, waiter->lock.is_owner_reader ? ", held for reading by " : ", held by ");
        append_thread(text, owner->thread);
    }
    append_constructor(text, view, &waiter->lock, owner->thread);
    text_append(text, "\n");
}

static struct verdict deadlock_verdict(struct view *view, struct waiter *waiters,
                                       struct waiter *first)
{
    struct verdict verdict = {.kind = FINDING_DEADLOCK, .subject = (uint64_t)first->thread->tid};
    AUTO(array_release) char *ring = NULL;
    const struct waiter *at = first;
    do {
        if (arrlenu(verdict.threads) < MOST_LINKS_TOLD) {
            append_link(&verdict.evidence, view, at, blocker_of(waiters, at));
            text_append(&ring, "%d -> ", at->thread->tid);
        }
        arrput(verdict.threads, (uint32_t)at->thread->tid);
    } while ((at = blocker_of(waiters, at)) != first);
    size_t length = arrlenu(verdict.threads);
    ARRAY_EACH (waiter, waiters)
        if (waiter->cycle == first && !waiter->in_cycle)
            arrput(verdict.victims, (uint32_t)waiter->thread->tid);
    size_t behind = arrlenu(verdict.victims);
    if (behind)
        text_append(&verdict.evidence, "%zu more %s stuck behind them\n", behind,
                    behind == 1 ? "thread is" : "threads are");
    text_append(&verdict.summary, "%zu threads wait for each other, and none can go on: %s%s%d.",
                length, ring, length > MOST_LINKS_TOLD ? "... -> " : "", first->thread->tid);
    text_append(&verdict.method, "%s",
                tables_frame_name(view->tables, place_of(view, first->thread)));
    return verdict;
}

/* The waiters of one lock. */
struct queue {
    const struct waiter *first;
    size_t count;
};

static uint64_t patience_with(const struct detector_state *state, struct queue queue,
                              const struct view_thread *owner)
{
    const struct lock *lock = &queue.first->lock;
    if (owner && profile_is_warming_up(&state->profile, owner->tid))
        return PATIENCE_AT_FIRST_USE;
    if (lock->kind == LOCK_RUNTIME)
        return PATIENCE_WITH_RUNTIME;
    bool is_at_work =
        owner ? !owner->is_blocked || owner->wait.imposed : !lock->abandoned && !lock->readers;
    if (is_at_work)
        return PATIENCE_WITH_RUNNING_OWNER;
    return queue.count < LONG_QUEUE ? PATIENCE : 0;
}

/* A thread that has woken since its stack was read may have taken the lock only then. */
static bool has_present_stack(struct view *view, const struct view_thread *thread)
{
    return !thread->is_blocked || view->reader->has_stayed_blocked(view, thread);
}

static struct verdict contention_verdict(struct view *view, const struct detector_state *state,
                                         struct queue queue)
{
    const struct tables *tables = view->tables;
    const struct lock *lock = &queue.first->lock;
    const struct view_thread *owner = view_find_thread(view, lock->owner);
    /* That the owner has ended needs a second look of its own. */
    struct verdict verdict = {
        .kind = FINDING_LOCK_CONTENTION,
        .subject = lock->address + lock->abandoned,
        .hold_for = patience_with(state, queue, owner),
        .owner = (uint32_t)lock->owner,
        .may_lack_cpu = !lock->abandoned && !(owner && owner->is_blocked &&
                                              owner->activity.since_wait_ns > LONGEST_QUEUEING),
        .has_waiting_owner = owner && owner->is_blocked && owner->wait.reason == WAIT_LOCK};
    text_append(&verdict.summary, "%zu %s for ", queue.count,
                queue.count == 1 ? "thread waits" : "threads wait");
    append_lock(&verdict.summary, view, lock);
    verdict.lock = (struct lock_history){.summary_length = arrlenu(verdict.summary),
                                         .has_owner_stack = owner && has_present_stack(view, owner),
                                         .last_owner = verdict.owner,
                                         .since = view->time,
                                         .owner_since = view->time};
    if (owner) {
        text_append(&verdict.summary, ", held by ");
        append_thread(&verdict.summary, owner);
        append_constructor(&verdict.summary, view, lock, owner);
        arrput(verdict.threads, (uint32_t)lock->owner);
        text_append(
            &verdict.evidence, "the owner is %s\n",
            state_describe(owner->is_blocked ? STATE_BLOCKED : STATE_RUNNING, owner->wait.reason));
        append_stack(&verdict.evidence, tables, owner->stack);
    }
    if (!owner && lock->readers)
        text_append(&verdict.summary, ", held by %u %s that it does not name", lock->readers,
                    lock->readers == 1 ? "reader" : "readers");
    text_append(&verdict.summary,
                lock->abandoned ? ", whose owner ended without releasing it." : ".");

    AUTO(array_release) struct tally *places = NULL;
    uint32_t place = 0;
    for (const struct waiter *waiter = queue.first; waiter < queue.first + queue.count; waiter++) {
        if (waiter == queue.first || waiter->thread->stack != waiter[-1].thread->stack)
            place = place_of(view, waiter->thread);
        tally_add(&places, place);
        arrput(verdict.victims, (uint32_t)waiter->thread->tid);
        /* Stacks are read before locks. An owner that was seen waiting has only just taken it. */
        if (waiter->thread == owner)
            verdict.lock.has_owner_stack = false;
        else
            arrput(verdict.threads, (uint32_t)waiter->thread->tid);
    }
    for (size_t i = 0; i < MIN(arrlenu(places), 3); i++) {
        text_append(&verdict.evidence, "%u waiting in ", places[i].count);
        append_place(&verdict.evidence, tables, places[i].value);
        text_append(&verdict.evidence, "\n");
    }
    text_append(&verdict.method, "%s",
                tables_frame_name(tables, owner ? place_of(view, owner) : places->value));
    return verdict;
}

static void swap_texts(char **a, char **b)
{
    char *held = *a;
    *a = *b;
    *b = held;
}

void contention_follow_up(struct verdict *verdict, struct verdict *earlier, uint64_t now)
{
    struct lock_history *history = &verdict->lock;
    history->since = earlier->lock.since;
    if (!verdict->owner)
        history->last_owner = earlier->lock.last_owner;
    if (history->last_owner == earlier->lock.last_owner || !earlier->lock.last_owner)
        history->owner_since = earlier->lock.owner_since;

    /* No one thread is at fault unless it has held the lock for most of the time. */
    if (2 * (now - history->owner_since) >= now - history->since)
        return;
    arrsetlen(verdict->summary, history->summary_length);
    text_append(&verdict->summary, ", which passes from thread to thread.");
    if (history->has_owner_stack || !earlier->lock.has_owner_stack)
        return;
    history->has_owner_stack = true;
    swap_texts(&verdict->evidence, &earlier->evidence);
    swap_texts(&verdict->method, &earlier->method);
}

/* Among one lock's waiters, one that saw an owner comes first: it may have changed hands. */
static int by_lock(const void *left, const void *right)
{
    const struct lock *a = &((const struct waiter *)left)->lock;
    const struct lock *b = &((const struct waiter *)right)->lock;
    if (a->address != b->address)
        return ORDER(a->address, b->address);
    return !a->owner != !b->owner ? ORDER(!a->owner, !b->owner) : by_tid(left, right);
}

static int by_length(const void *left, const void *right)
{
    return ORDER(((const struct queue *)right)->count, ((const struct queue *)left)->count);
}

void detect_locks(struct view *view, struct detector_state *state, struct verdict **verdicts)
{
    AUTO(array_release) struct waiter *waiters = find_waiters(view);
    AUTO(array_release) struct waiter *contenders = NULL;
    mark_cycles(view, waiters);
    ARRAY_EACH (waiter, waiters) {
        if (waiter->cycle == waiter)
            arrput(*verdicts, deadlock_verdict(view, waiters, waiter));
        if (!waiter->cycle && !lock_is_thread(waiter->lock.kind))
            arrput(contenders, *waiter);
    }
    ARRAY_SORT(contenders, by_lock);
    AUTO(array_release) struct queue *queues = NULL;
    ARRAY_EACH (waiter, contenders) {
        if (!queues || arrlast(queues).first->lock.address != waiter->lock.address)
            arrput(queues, ((struct queue){waiter, 0}));
        arrlast(queues).count++;
    }
    ARRAY_SORT(queues, by_length);
    for (size_t i = 0; i < MIN(arrlenu(queues), MOST_CONTENDED_LOCKS); i++) {
        /* At one instant, a lone waiter may be about to get its lock. */
        bool may_be_passing =
            (queues[i].count == 1 || queues[i].first->lock.kind == LOCK_RUNTIME) &&
            !queues[i].first->lock.abandoned;
        if (!view->is_instant || !may_be_passing)
            arrput(*verdicts, contention_verdict(view, state, queues[i]));
    }
}
