#include "awaits/await_summary.h"

#include "base/alloc.h"
#include "base/text.h"
#include "os/clock.h"

enum { MOST_PEERS_COUNTED = 1000 };

struct group_draft {
    struct group_key {
        uint32_t stack, type, pool;
    } key;
    struct await_group group;
    struct pool_use pool;
    struct id_pair *peers; /* a hash map by detail */
    uint32_t index;        /* in the result */
};

struct id_pair {
    uint32_t key, value;
};

/* The chain that tells most of a request, or of a thread. */
struct best_chain {
    uint64_t key;
    const struct await_chain *value;
};

struct summary {
    struct tables *tables;
    struct group_draft *drafts; /* hash maps */
    struct best_chain *by_request, *by_thread;
};

static struct group_key key_of(const struct await_chain *chain)
{
    return (struct group_key){chain->stack, chain->awaited.type,
                              chain->pool.size ? chain->pool.name : 0};
}

/* A method that runs, and that nothing waits for, is on its thread's stack and nowhere else. */
static bool is_listed(const struct await_chain *chain)
{
    return chain->awaited.kind != AWAITED_THREAD || chain->length > 1 || chain->blocked_tid;
}

static void count_chain(struct summary *summary, const struct await_chain *chain)
{
    struct group_key key = key_of(chain);
    if (hmgeti(summary->drafts, key) < 0) {
        struct group_draft draft = {
            key,
            {.stack = chain->stack, .kind = chain->awaited.kind, .type = chain->awaited.type},
            .pool = chain->pool};
        hmputs(summary->drafts, draft);
    }
    struct group_draft *draft = hmgetp(summary->drafts, key);
    draft->group.count++;
    uint32_t count = hmget(draft->peers, chain->awaited.detail) + 1;
    if (count > 1 || hmlen(draft->peers) < MOST_PEERS_COUNTED)
        hmput(draft->peers, chain->awaited.detail, count);
}

/* A timer beside other work is most often its timeout. */
static unsigned rank_of(const struct await_chain *chain)
{
    bool is_timeout = chain->awaited.kind == AWAITED_TIMER && chain->is_one_of;
    return is_timeout ? 0 : chain->length + 1U;
}

/* Equal ranks go by stack, so that two looks choose the same chain. */
static void offer(struct best_chain **best, uint64_t key, const struct await_chain *chain)
{
    const struct await_chain *known = hmget(*best, key);
    if (!known || rank_of(chain) > rank_of(known) ||
        (rank_of(chain) == rank_of(known) && chain->stack < known->stack))
        hmput(*best, key, chain);
}

static uint32_t detail_of(struct tables *tables, const struct group_draft *draft)
{
    const struct id_pair *most = draft->peers;
    size_t others = hmlenu(draft->peers) - 1;
    for (size_t i = 1; i <= others; i++)
        most = draft->peers[i].value > most->value ? &draft->peers[i] : most;
    if (!others || draft->group.kind != AWAITED_SOCKET)
        return most->key;
    AUTO(heap_release)
    char *text = xasprintf("%s, or to %s%zu other %s", tables_string(tables, most->key),
                           others + 1 == MOST_PEERS_COUNTED ? "over " : "", others,
                           others == 1 ? "peer" : "peers");
    return tables_add_string(tables, text);
}

static int by_holder_count(const void *left, const void *right)
{
    return ORDER(((const struct pool_holder *)right)->count,
                 ((const struct pool_holder *)left)->count);
}

static struct group_draft *draft_of(struct summary *summary, const struct await_chain *chain)
{
    struct group_key key = key_of(chain);
    return hmgetp_null(summary->drafts, key);
}

static uint32_t add_pool(struct summary *summary, const struct await_look *look,
                         const struct group_draft *draft, struct awaits *awaits)
{
    ARRAY_EACH (pool, awaits->pools)
        if (pool->name == draft->key.pool)
            return (uint32_t)(pool - awaits->pools);
    struct exhausted_pool pool = {draft->key.pool, draft->pool.size, draft->pool.last_command,
                                  NULL};
    struct id_pair *counts = NULL;
    ARRAY_EACH (chain, look->chains) {
        if (chain->pool.name != pool.name || chain->pool.size || !rank_of(chain) ||
            !is_listed(chain))
            continue;
        uint32_t index = draft_of(summary, chain)->index, count = hmget(counts, index) + 1;
        hmput(counts, index, count);
    }
    for (ptrdiff_t i = 0; i < hmlen(counts); i++)
        arrput(pool.holders, ((struct pool_holder){counts[i].key, counts[i].value}));
    hmfree(counts);
    ARRAY_SORT(pool.holders, by_holder_count);
    arrput(awaits->pools, pool);
    return (uint32_t)arrlenu(awaits->pools) - 1;
}

static int by_weight(const void *left, const void *right)
{
    const struct await_group *a = &(*(struct group_draft *const *)left)->group;
    const struct await_group *b = &(*(struct group_draft *const *)right)->group;
    if (a->requests != b->requests)
        return ORDER(b->requests, a->requests);
    return a->count != b->count ? ORDER(b->count, a->count) : ORDER(a->stack, b->stack);
}

static void add_groups(struct summary *summary, const struct await_look *look,
                       struct awaits *awaits)
{
    AUTO(array_release) struct group_draft **order = NULL;
    for (ptrdiff_t i = 0; i < hmlen(summary->drafts); i++)
        arrput(order, &summary->drafts[i]);
    ARRAY_SORT(order, by_weight);
    ARRAY_EACH (each, order)
        (*each)->index = (uint32_t)(each - order);
    ARRAY_EACH (each, order) {
        struct group_draft *draft = *each;
        draft->group.detail = detail_of(summary->tables, draft);
        draft->group.pool = draft->key.pool ? add_pool(summary, look, draft, awaits) : 0;
        arrput(awaits->groups, draft->group);
    }
}

/* A response that has begun, and whose method waits for more to send, is a stream of some kind. */
static void place_request(struct summary *summary, const struct found_request *found,
                          struct request_in_flight *request)
{
    const struct await_chain *chain = hmget(summary->by_request, request->key);
    if (!chain)
        return;
    enum awaited_kind kind = chain->awaited.kind;
    bool awaits_news = kind == AWAITED_TIMER || kind == AWAITED_CHANNEL || kind == AWAITED_PIPE;
    request->is_stream |= chain->is_stream || (found->has_begun_response && awaits_news);
    if (kind != AWAITED_THREAD || chain->runner_tid)
        request->tid = chain->runner_tid;
    const struct group_draft *draft = draft_of(summary, chain);
    request->await = draft && !request->tid ? draft->index : NO_AWAIT;
}

static uint32_t stack_of(const struct awaits *awaits, uint32_t await)
{
    return await == NO_AWAIT ? 0 : awaits->groups[await].stack;
}

static int by_key(const void *left, const void *right)
{
    return ORDER(((const struct request_in_flight *)left)->key,
                 ((const struct request_in_flight *)right)->key);
}

static int by_age(const void *left, const void *right)
{
    const struct request_in_flight *a = left, *b = right;
    return a->age_ns != b->age_ns ? ORDER(b->age_ns, a->age_ns) : by_key(left, right);
}

static void add_requests(struct summary *summary, const struct await_look *look,
                         struct awaits *earlier, struct awaits *awaits)
{
    uint64_t now_utc = clock_utc();
    ARRAY_SORT(earlier->requests, by_key);
    ARRAY_EACH (each, look->requests) {
        struct request_in_flight request = each->found.request;
        place_request(summary, &each->found, &request);
        const struct request_in_flight *before = ARRAY_FIND(earlier->requests, &request, by_key);
        uint64_t start = each->found.start_utc_ns;
        request.has_age = look->walk.gc.clr->target->is_live;
        request.age_at_least = request.has_age && !start;
        if (request.has_age && start)
            request.age_ns = now_utc - MIN(now_utc, start);
        else if (before)
            request.age_ns = before->age_ns + (look->began - MIN(look->began, earlier->time));
        request.has_stayed = before && request.await != NO_AWAIT &&
                             stack_of(earlier, before->await) == stack_of(awaits, request.await);
        arrput(awaits->requests, request);
    }
    ARRAY_SORT(awaits->requests, by_age);
}

static int by_tid(const void *left, const void *right)
{
    return ORDER(((const struct task_wait *)left)->tid, ((const struct task_wait *)right)->tid);
}

static void add_task_waits(struct summary *summary, const struct await_look *look,
                           const struct awaits *earlier, struct awaits *awaits)
{
    struct id_pair *stacks = NULL;
    ARRAY_EACH (thread, look->chain_reader.threads.threads)
        hmput(stacks, thread->tid, thread->stack);
    for (ptrdiff_t i = 0; i < hmlen(summary->by_thread); i++) {
        const struct await_chain *chain = summary->by_thread[i].value;
        const struct task_wait *before = awaits_task_wait(earlier, chain->blocked_tid);
        struct task_wait wait = {chain->blocked_tid,
                                 hmget(stacks, chain->blocked_tid),
                                 draft_of(summary, chain)->index,
                                 chain->runner_tid,
                                 chain->is_one_of,
                                 false};
        wait.has_stayed = before && before->runner == wait.runner &&
                          stack_of(earlier, before->await) == chain->stack &&
                          earlier->groups[before->await].kind == chain->awaited.kind;
        arrput(awaits->task_waits, wait);
    }
    hmfree(stacks);
    ARRAY_SORT(awaits->task_waits, by_tid);
}

void await_summarise(const struct await_look *look, struct awaits *awaits)
{
    struct summary summary = {.tables = look->reader.tables};
    AUTO(awaits_deinit) struct awaits earlier = *awaits;
    *awaits = (struct awaits){.time = clock_now(),
                              .skipped_bytes = heap_walk_skipped(&look->walk),
                              .skipped_chains = look->skipped_chains};
    ARRAY_EACH (chain, look->chains) {
        if (is_listed(chain))
            count_chain(&summary, chain);
        if (chain->request)
            offer(&summary.by_request, chain->request, chain);
        if (chain->blocked_tid)
            offer(&summary.by_thread, chain->blocked_tid, chain);
    }
    for (ptrdiff_t i = 0; i < hmlen(summary.by_request); i++) {
        const struct await_chain *chain = summary.by_request[i].value;
        struct group_draft *draft = draft_of(&summary, chain);
        if (draft && !chain->runner_tid)
            draft->group.requests++;
    }
    add_groups(&summary, look, awaits);
    add_requests(&summary, look, &earlier, awaits);
    add_task_waits(&summary, look, &earlier, awaits);
    for (ptrdiff_t i = 0; i < hmlen(summary.drafts); i++)
        hmfree(summary.drafts[i].peers);
    hmfree(summary.drafts);
    hmfree(summary.by_request);
    hmfree(summary.by_thread);
}
