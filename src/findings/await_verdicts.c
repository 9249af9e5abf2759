#include "findings/await_verdicts.h"

#include "base/alloc.h"
#include "base/text.h"

enum { MOST_STALLS = 3, MOST_ROUTES = 3, MOST_HOLDERS = 3, MOST_CHAIN_LINES = 6 };
enum { BACKLOG = 8 };

/* A request that waits for its client, or for a thread, has another cause than its chain. */
static bool could_stall(const struct awaits *awaits, const struct request_in_flight *request)
{
    if (request->await == NO_AWAIT || request->is_stream || !request->has_age)
        return false;
    enum awaited_kind kind = awaits->groups[request->await].kind;
    return kind != AWAITED_PIPE && kind != AWAITED_TURN && kind != AWAITED_THREAD;
}

static bool could_deadlock(const struct awaits *awaits, const struct task_wait *wait)
{
    return !wait->is_one_of && (wait->runner || awaits->groups[wait->await].kind == AWAITED_TURN);
}

enum await_suspicion awaits_suspicion(const struct awaits *awaits)
{
    enum await_suspicion worst = AWAITS_CALM;
    ARRAY_EACH (request, awaits->requests) {
        if (!could_stall(awaits, request))
            continue;
        if (request->age_ns >= STALL_AGE)
            worst = MAX(worst, request->has_stayed ? AWAITS_CONFIRMED : AWAITS_UNCONFIRMED);
        else if (request->age_at_least)
            worst = MAX(worst, request->has_stayed ? AWAITS_TOO_YOUNG : AWAITS_UNCONFIRMED);
    }
    ARRAY_EACH (wait, awaits->task_waits)
        if (could_deadlock(awaits, wait))
            worst = MAX(worst, wait->has_stayed ? AWAITS_CONFIRMED : AWAITS_UNCONFIRMED);
    return worst;
}

/* The requests that wait in one place for one kind of thing, or anywhere for one pool. */
struct stall {
    struct stall_key {
        uint32_t place, type, pool;
    } key;
    struct tally *groups; /* a growing array: their chains, the most frequent first */
    const struct request_in_flight **requests; /* the oldest first */
    bool is_confirmed;
};

static struct stall *find_stalls(const struct view *view)
{
    const struct awaits *awaits = view->awaits;
    AUTO(array_release) uint32_t *places = NULL;
    ARRAY_EACH (group, awaits->groups)
        arrput(places, group->requests ? telling_frame(view->tables, group->stack) : 0);
    struct stall *stalls = NULL;
    ARRAY_EACH (request, awaits->requests) {
        if (!could_stall(awaits, request) || request->await >= arrlenu(places))
            continue;
        const struct await_group *group = &awaits->groups[request->await];
        uint32_t place = places[request->await];
        struct stall_key key = {group->kind == AWAITED_POOL ? 0 : place, group->type, group->pool};
        if (hmgeti(stalls, key) < 0)
            hmputs(stalls, ((struct stall){.key = key}));
        struct stall *stall = hmgetp(stalls, key);
        tally_add(&stall->groups, request->await);
        arrput(stall->requests, request);
        stall->is_confirmed |= request->has_stayed && request->age_ns >= STALL_AGE;
    }
    return stalls;
}

static void append_string(char **text, const struct tables *tables, uint32_t string)
{
    append_escaped(text, tables_string(tables, string));
}

static void append_routes(char **text, const struct tables *tables, const struct stall *stall)
{
    AUTO(interner_deinit) struct interner routes = {.key_size = 2 * sizeof(uint32_t)};
    AUTO(array_release) struct tally *tallies = NULL;
    ARRAY_EACH (each, stall->requests) {
        uint32_t route[] = {(*each)->method, (*each)->route ? (*each)->route : (*each)->path};
        if (routes.count < 100 || interner_find(&routes, route) != INTERNER_ABSENT)
            tally_add(&tallies, interner_add(&routes, route));
    }
    for (size_t i = 0; i < MIN(arrlenu(tallies), MOST_ROUTES); i++) {
        const uint32_t *route = interner_key(&routes, tallies[i].value);
        text_append(text, "%u of ", tallies[i].count);
        append_string(text, tables, route[0]);
        text_append(text, " ");
        append_string(text, tables, route[1]);
        text_append(text, "\n");
    }
}

/* The application's methods, and the one that the innermost of them called. */
static void append_chain(char **text, const struct tables *tables, uint32_t stack)
{
    uint32_t place = telling_frame(tables, stack), inner = 0;
    int lines = 0;
    for (; stack && lines < MOST_CHAIN_LINES; stack = tables_stack(tables, stack).caller) {
        uint32_t frame = tables_stack(tables, stack).frame;
        uint32_t shown[] = {frame == place && !lines ? inner : 0,
                            frame == place || tables_frame(tables, frame).application ? frame : 0};
        for (size_t i = 0; i < COUNT_OF(shown); i++) {
            if (!shown[i])
                continue;
            text_append(text, "  at ");
            append_place(text, tables, shown[i]);
            text_append(text, "\n");
            lines++;
        }
        inner = frame;
    }
}

/* Returns the place that holds most of the pool, or 0 if none does. */
static uint32_t append_pool(char **text, const struct view *view, const struct exhausted_pool *pool)
{
    const struct tables *tables = view->tables;
    AUTO(interner_deinit) struct interner uses = {.key_size = 2 * sizeof(uint32_t)};
    AUTO(array_release) struct tally *tallies = NULL;
    uint32_t seen = 0;
    ARRAY_EACH (holder, pool->holders) {
        const struct await_group *group = &view->awaits->groups[holder->await];
        uint32_t use[] = {telling_frame(tables, group->stack), group->detail};
        for (uint32_t i = 0; i < holder->count && seen < pool->size; i++, seen++)
            tally_add(&tallies, interner_add(&uses, use));
    }
    text_append(text, "all %u connections of ", pool->size);
    append_string(text, tables, pool->name);
    text_append(text, " are in use\n");
    for (size_t i = 0; i < MIN(arrlenu(tallies), MOST_HOLDERS); i++) {
        const uint32_t *use = interner_key(&uses, tallies[i].value);
        text_append(text, "  %u by ", tallies[i].count);
        append_place(text, tables, use[0]);
        text_append(text, ", which waits for ");
        append_string(text, tables, use[1]);
        text_append(text, "\n");
    }
    if (seen < pool->size)
        text_append(text, "  %u by no await that can be seen: they may never have been disposed\n",
                    pool->size - seen);
    if (2 * seen < pool->size && pool->last_command) {
        AUTO(heap_release) char *command = text_escape(tables_string(tables, pool->last_command));
        text_append(text, "  most were last used for: %s\n", command);
    }
    bool has_culprit = tallies && 2 * tallies->count > pool->size;
    return has_culprit ? *(const uint32_t *)interner_key(&uses, tallies->value) : 0;
}

/* That of most of them. Those that wait for a pool may do so anywhere, and then have none. */
static uint32_t place_of(const struct view *view, const struct stall *stall)
{
    const struct await_group *groups = view->awaits->groups;
    uint32_t place = telling_frame(view->tables, groups[stall->groups->value].stack);
    size_t there = 0;
    ARRAY_EACH (tally, stall->groups)
        there +=
            telling_frame(view->tables, groups[tally->value].stack) == place ? tally->count : 0;
    return there * 4 >= arrlenu(stall->requests) * 3 ? place : 0;
}

static struct verdict stall_verdict(const struct view *view, const struct stall *stall)
{
    const struct tables *tables = view->tables;
    const struct request_in_flight *oldest = stall->requests[0];
    const struct await_group *group = &view->awaits->groups[stall->groups->value];
    uint32_t place = place_of(view, stall);
    const char *cause = stall->key.place ? tables_frame_name(tables, stall->key.place)
                                         : tables_string(tables, group->detail);
    size_t count = arrlenu(stall->requests);
    /* The ids of frames change when the tables are emptied, but their names do not. */
    struct verdict verdict = {.kind = FINDING_REQUEST_STALL,
                              .subject = hash_bytes(cause, strlen(cause)) + group->kind +
                                         tables_frame(tables, stall->key.place).line * 16ULL,
                              .known_age = oldest->age_ns - MIN(oldest->age_ns, STALL_AGE)};
    const char *bound = oldest->age_at_least ? "at least " : "";
    if (count == 1)
        text_append(&verdict.summary, "1 request, %s%s old, waits", bound,
                    duration_format(oldest->age_ns).text);
    else
        text_append(&verdict.summary, "%zu requests, the oldest %s%s old, wait", count, bound,
                    duration_format(oldest->age_ns).text);
    if (place) {
        text_append(&verdict.summary, " in ");
        append_place(&verdict.summary, tables, place);
    }
    text_append(&verdict.summary, " for ");
    append_string(&verdict.summary, tables, group->detail);
    text_append(&verdict.summary, ".");
    append_routes(&verdict.evidence, tables, stall);
    append_chain(&verdict.evidence, tables, group->stack);
    uint32_t holder = 0;
    if (group->kind == AWAITED_POOL)
        holder = append_pool(&verdict.evidence, view, &view->awaits->pools[group->pool]);
    text_append(&verdict.method, "%s", tables_frame_name(tables, holder ? holder : place));
    return verdict;
}

/* Where the whole process is held up, its requests are too. Behind a backlog of work, what a
 * request awaits may long have happened. */
static bool has_other_cause(struct view *view, const struct verdict *verdicts)
{
    ARRAY_EACH (verdict, verdicts)
        if (verdict->kind == FINDING_GC_STALL || verdict->kind == FINDING_POOL_STARVATION)
            return true;
    ARRAY_EACH (thread, view->threads)
        if (thread->is_stopped)
            return true;
    return view->reader->queued_work(view) >= BACKLOG;
}

/* The finding on a pool tells of its holders too. */
static bool holds_stalled_pool(const struct awaits *awaits, const struct stall *stalls,
                               const struct stall *stall)
{
    for (size_t i = 0; i < hmlenu(stalls) && awaits->pools; i++) {
        const struct await_group *waiting = &awaits->groups[stalls[i].requests[0]->await];
        if (!stalls[i].is_confirmed || waiting->kind != AWAITED_POOL)
            continue;
        ARRAY_EACH (holder, awaits->pools[waiting->pool].holders)
            if (holder->await == stall->requests[0]->await)
                return true;
    }
    return false;
}

static int by_size(const void *left, const void *right)
{
    const struct stall *a = left, *b = right;
    return ORDER(arrlenu(b->requests), arrlenu(a->requests));
}

void detect_request_stalls(struct view *view, struct verdict **verdicts)
{
    if (!view->awaits || awaits_suspicion(view->awaits) == AWAITS_CALM ||
        has_other_cause(view, *verdicts))
        return;
    struct stall *stalls = find_stalls(view);
    AUTO(array_release) struct stall *confirmed = NULL;
    for (ptrdiff_t i = 0; i < hmlen(stalls); i++)
        if (stalls[i].is_confirmed && !holds_stalled_pool(view->awaits, stalls, &stalls[i]))
            arrput(confirmed, stalls[i]);
    ARRAY_SORT(confirmed, by_size);
    for (size_t i = 0; i < MIN(arrlenu(confirmed), MOST_STALLS); i++)
        arrput(*verdicts, stall_verdict(view, &confirmed[i]));
    for (ptrdiff_t i = 0; i < hmlen(stalls); i++) {
        arrfree(stalls[i].requests);
        arrfree(stalls[i].groups);
    }
    hmfree(stalls);
}

/* The look at the heap is older than the view, so the thread must have stayed as it was then. */
static const struct task_wait *lasting_wait(const struct view *view,
                                            const struct view_thread *thread)
{
    if (!view->awaits || !thread->is_blocked || thread->wait.reason != WAIT_TASK)
        return NULL;
    const struct task_wait *wait = awaits_task_wait(view->awaits, (uint32_t)thread->tid);
    if (!wait || !could_deadlock(view->awaits, wait))
        return NULL;
    return view->is_instant || (wait->has_stayed && thread->stack == wait->thread_stack) ? wait
                                                                                         : NULL;
}

pid_t task_wait_runner(const struct view *view, const struct view_thread *thread)
{
    const struct task_wait *wait = lasting_wait(view, thread);
    return wait ? (pid_t)wait->runner : 0;
}

void detect_context_deadlocks(struct view *view, struct verdict **verdicts)
{
    const struct tables *tables = view->tables;
    ARRAY_EACH (thread, view->threads) {
        const struct task_wait *wait = lasting_wait(view, thread);
        if (!wait || wait->runner || !thread->waits_forever)
            continue;
        AUTO(heap_release) char *context = view->reader->synchronization_context(view, thread);
        uint32_t chain = view->awaits->groups[wait->await].stack;
        if (!context || !chain || view->reader->queued_work(view))
            continue;
        struct verdict verdict = {.kind = FINDING_DEADLOCK, .subject = (uint64_t)thread->tid};
        uint32_t place = telling_frame(tables, thread->stack);
        text_append(&verdict.summary, "A task can go on only in the SynchronizationContext of ");
        append_thread(&verdict.summary, thread);
        text_append(&verdict.summary, ", which blocks on that task.");
        append_thread(&verdict.evidence, thread);
        text_append(&verdict.evidence, " blocks in ");
        append_place(&verdict.evidence, tables, place);
        text_append(&verdict.evidence, "\nits context is a ");
        append_escaped(&verdict.evidence, context);
        text_append(&verdict.evidence, "\nthe task is ready to go on\n");
        append_chain(&verdict.evidence, tables, chain);
        text_append(&verdict.method, "%s", tables_frame_name(tables, place));
        arrput(verdict.threads, (uint32_t)thread->tid);
        arrput(*verdicts, verdict);
    }
}
