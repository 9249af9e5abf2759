/* Turns the records that threads write to the ring into calls with their callers.
 *
 * Each thread has a lane: its chain of chunks, and a stack of its open calls. Most records concern
 * only that stack, so a lane is read on its own for as long as possible. An async call moves
 * between threads, and is found again by a key. Its records must be taken in the order of their
 * times, so a lane stops at such a record, and the lane whose record is the earliest goes on first.
 *
 * Each reading has a horizon: the time at which it began, before it looked at the ring. Whatever
 * caused a record from before the horizon is sure to be visible, in any lane and in the catalog. So
 * no call begins, and no ordered record is taken, beyond the horizon. When a lane has to wait, the
 * horizon moves back to its time, so that the others cannot overtake it. */
#include "flow/assembler.h"

#include "os/clock.h"

enum { RECORDS_PER_TURN = 1 << 15, MOST_SUSPENDED = 1 << 18, DEEPEST_KEPT = 1 << 20 };

enum { CLOCK_SKEW = 1 << 20 }; /* ticks, between processors */

#define TYPE_WITHIN SECOND
#define BIND_WITHIN (100 * MILLISECOND)

struct stack_entry {
    struct open_call *open; /* held */
    uint32_t depth;
    bool is_step; /* one run of an async call's MoveNext */
};

/* A thread. */
struct lane {
    struct chain chain;
    uint32_t tid;
    struct stack_entry *stack;
    uint32_t *active;   /* by a method's index: how often it is on the stack */
    uint64_t ticks;     /* of its latest record, read or next */
    uint64_t next_bind; /* the key of its next record, if that is a BIND */
    uint64_t request;   /* the key of the one that its next calls serve, or 0 */
    uint64_t waiting_since;
    unsigned records_left; /* these two: in this reading */
    bool is_parked;
};

struct suspended {
    uint64_t key;
    struct open_call *value; /* held */
};

static uint64_t key_of(const struct traced_method *method, uint64_t task)
{
    return (uint64_t)method->index << 32 | (uint32_t)task;
}

static struct stack_entry *top_of(const struct lane *lane)
{
    return arrlenu(lane->stack) ? &arrlast(lane->stack) : NULL;
}

static void push(struct lane *lane, struct open_call *open, uint32_t depth, bool is_step)
{
    while (arrlenu(lane->active) <= open->method->index)
        arrput(lane->active, 0);
    lane->active[open->method->index]++;
    arrput(lane->stack, ((struct stack_entry){open, depth, is_step}));
}

static void end_call(struct assembler *assembler, struct open_call *open, enum call_outcome outcome,
                     uint64_t now_ns)
{
    bool was_suspended = open->key && !open->has_ended;
    open_call_end(assembler->run, open, outcome, now_ns);
    if (was_suspended) {
        (void)hmdel(assembler->suspended, open->key);
        open_call_drop(assembler->run, open);
    }
}

static void pop(struct assembler *assembler, struct lane *lane, enum call_outcome outcome,
                uint64_t now_ns)
{
    struct stack_entry entry = arrpop(lane->stack);
    struct open_call *open = entry.open;
    lane->active[open->method->index]--;
    bool was_plain =
        !open->call.is_async || (open->method->flags & METHOD_MAY_BE_PLAIN && !open->has_run);
    if (was_plain || outcome == CALL_THREW)
        end_call(assembler, open, outcome, now_ns);
    else if (!open->key) /* unless it has completed, nothing more will be heard of it */
        end_call(assembler, open, CALL_UNFINISHED, now_ns);
    else if (!entry.is_step)
        open_call_charge_parent(open, now_ns);
    open_call_drop(assembler->run, open);
}

/* Frames whose ends were lost. */
static void pop_from(struct assembler *assembler, struct lane *lane, uint32_t depth,
                     uint64_t now_ns)
{
    while (arrlenu(lane->stack) && arrlast(lane->stack).depth >= depth)
        pop(assembler, lane, CALL_UNFINISHED, now_ns);
}

/* An exception's filter reports for a frame below the top. */
static inline struct stack_entry *entry_at(const struct lane *lane, uint32_t depth)
{
    size_t low = 0, high = arrlenu(lane->stack);
    if (high && lane->stack[high - 1].depth == depth)
        return &lane->stack[high - 1];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (lane->stack[middle].depth == depth)
            return &lane->stack[middle];
        if (lane->stack[middle].depth < depth)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static struct open_call *find_parent(struct assembler *assembler, const struct lane *lane,
                                     const struct stack_entry *caller)
{
    /* What a completed call's MoveNext runs is its task's continuations, not its callees. One
     * request may run those of another. */
    if (caller && !caller->open->has_ended && caller->open->request == lane->request)
        return caller->open;
    return lane->request ? hmget(assembler->suspended, lane->request) : NULL;
}

static struct open_call *start_call(struct assembler *assembler, const struct lane *lane,
                                    const struct traced_method *method, const struct wire *record,
                                    uint64_t now_ns)
{
    bool has_caller = !record->key;
    const struct stack_entry *top = has_caller ? top_of(lane) : NULL;
    struct call call = {
        .time_ns = now_ns,
        .pid = assembler->pid,
        .tid = lane->tid,
        .is_partial = !has_caller,
        .follows_gap = has_caller && record->depth > (top ? top->depth : 0) + 1,
        .is_recursive = method->index < arrlenu(lane->active) && lane->active[method->index],
    };
    bool is_request = method->flags & METHOD_IS_REQUEST;
    struct open_call *parent = is_request ? NULL : find_parent(assembler, lane, top);
    struct open_call *open = open_call_create(assembler->run, method, parent, &call);
    open->request = lane->request;
    return open;
}

static void suspend(struct assembler *assembler, struct open_call *open, uint64_t task,
                    uint64_t now_ns)
{
    uint64_t key = key_of(open->method, task);
    if (open->key || open->has_ended || !(uint32_t)task)
        return;
    /* Either of these has lost the record of its completion. */
    struct open_call *stale = hmget(assembler->suspended, key);
    if (!stale && hmlenu(assembler->suspended) == MOST_SUSPENDED)
        stale = assembler->suspended[task % MOST_SUSPENDED].value;
    if (stale)
        end_call(assembler, stale, CALL_UNFINISHED, now_ns);
    open_call_begin(assembler->run, open);
    open->key = key;
    open->holders++;
    hmput(assembler->suspended, key, open);
}

/* A call can resume elsewhere before the thread that suspends it has recorded its key. */
static bool may_yet_be_bound(const struct assembler *assembler, const struct lane *own,
                             const struct traced_method *method)
{
    ARRAY_EACH (lane, assembler->lanes) {
        if (lane == own || method->index >= arrlenu(lane->active) || !lane->active[method->index])
            continue;
        ARRAY_EACH (entry, lane->stack)
            if (entry->is_step && entry->open->method == method && !entry->open->key &&
                !entry->open->has_ended)
                return true;
    }
    return false;
}

/* A pooled key's record waits for its turn, which may come after the call has resumed. Of several
 * such records, the earliest is of the call that had the key first. */
static void bind_ahead(struct assembler *assembler, const struct traced_method *method,
                       uint64_t key, uint64_t now_ns)
{
    struct open_call *first = NULL;
    uint64_t first_ticks = UINT64_MAX;
    ARRAY_EACH (lane, assembler->lanes) {
        const struct stack_entry *top = top_of(lane);
        if (top && top->open->method == method && !top->open->key && lane->next_bind == key &&
            lane->ticks < first_ticks) {
            first = top->open;
            first_ticks = lane->ticks;
        }
    }
    if (first)
        suspend(assembler, first, key, now_ns);
}

static bool may_wait(struct lane *lane, bool is_final, uint64_t patience)
{
    return !is_final && (!lane->waiting_since || clock_now() < lane->waiting_since + patience);
}

static bool resume(struct assembler *assembler, struct lane *lane,
                   const struct traced_method *method, const struct wire *record, uint64_t now_ns,
                   bool is_final)
{
    const struct stack_entry *top = top_of(lane);
    struct open_call *open = NULL;
    if (record->key & KEY_IS_POOLED && !hmget(assembler->suspended, key_of(method, record->key)))
        bind_ahead(assembler, method, record->key, now_ns);
    if (record->key)
        open = hmget(assembler->suspended, key_of(method, record->key));
    else if (top && top->open->method == method && !top->open->has_run)
        open = top->open;
    if (open) {
        open->holders++;
        open_call_begin(assembler->run, open);
    } else if (record->key && may_wait(lane, is_final, BIND_WITHIN) &&
               may_yet_be_bound(assembler, lane, method)) {
        return false;
    } else {
        open = start_call(assembler, lane, method, record, now_ns);
        suspend(assembler, open, record->key, now_ns);
    }
    open->has_run = true;
    push(lane, open, record->depth, true);
    return true;
}

/* False if it has to wait. */
static bool take(struct assembler *assembler, struct lane *lane, const struct wire *record,
                 bool is_final)
{
    if (record->kind == WIRE_VALUE) {
        const struct stack_entry *entry = entry_at(lane, record->depth);
        return !entry || open_call_add_value(assembler->run, assembler->catalog, entry->open,
                                             record->detail & UINT16_MAX, &record->value,
                                             may_wait(lane, is_final, TYPE_WITHIN) &&
                                                 !assembler->types_are_late);
    }
    uint64_t now_ns = tick_clock_ns(&assembler->run->clock, lane->ticks);
    if (record->kind == WIRE_REQUEST) {
        const struct traced_method *method = catalog_method(assembler->catalog, record->detail);
        lane->request = method ? key_of(method, record->key) : 0;
        return true;
    }
    if (record->kind == WIRE_ENTER || record->kind == WIRE_RESUME) {
        pop_from(assembler, lane, record->depth, now_ns);
        const struct traced_method *method = catalog_method(assembler->catalog, record->detail);
        if (!method || arrlenu(lane->stack) == DEEPEST_KEPT)
            return true;
        if (record->kind == WIRE_RESUME)
            return resume(assembler, lane, method, record, now_ns, is_final);
        push(lane, start_call(assembler, lane, method, record, now_ns), record->depth, false);
        return true;
    }
    pop_from(assembler, lane, record->depth + 1, now_ns);
    struct stack_entry *entry = entry_at(lane, record->depth);
    if (!entry)
        return true;
    switch (record->kind) {
    case WIRE_RETURN:
    case WIRE_UNWIND:
        pop(assembler, lane, record->kind == WIRE_RETURN ? CALL_RETURNED : CALL_THREW, now_ns);
        break;
    case WIRE_BIND:
        suspend(assembler, entry->open, record->key, now_ns);
        break;
    case WIRE_COMPLETE:
        end_call(assembler, entry->open, record->detail ? CALL_THREW : CALL_RETURNED, now_ns);
        break;
    default:
        break;
    }
    return true;
}

/* A BIND is taken as early as possible, so that other lanes can find its call. A pooled key is the
 * exception, because an earlier call may still be using it. */
static bool needs_order(const struct wire *record)
{
    if (record->kind == WIRE_BIND)
        return record->key & KEY_IS_POOLED;
    return record->kind == WIRE_RESUME || record->kind == WIRE_COMPLETE ||
           record->kind == WIRE_REQUEST;
}

struct reading {
    uint64_t horizon;
    uint64_t present; /* the latest that a record's time can be */
    size_t taken;
    bool is_final;
};

static uint64_t plausible_ticks(struct reading *reading, uint64_t ticks)
{
    if (ticks > reading->present)
        reading->present = ticks_now() + CLOCK_SKEW;
    return MIN(ticks, reading->present);
}

/* Up to the next record that must be taken in order; `is_due` takes that one too. */
static void read_lane(struct assembler *assembler, struct lane *lane, struct reading *reading,
                      bool is_due)
{
    struct wire record;
    while (chain_peek(assembler->ring, &assembler->claims, &lane->chain, &record)) {
        uint64_t ticks = record.kind == WIRE_VALUE ? 0 : plausible_ticks(reading, record.ticks);
        lane->ticks = MAX(lane->ticks, ticks);
        lane->next_bind = record.kind == WIRE_BIND ? record.key : 0;
        /* The catalog is known only up to the horizon. */
        if (record.kind == WIRE_ENTER && lane->ticks > reading->horizon)
            break;
        if (!is_due && needs_order(&record))
            return;
        is_due = false;
        bool is_taken = lane->records_left && take(assembler, lane, &record, reading->is_final);
        if (!is_taken) {
            if (lane->records_left && !lane->waiting_since)
                lane->waiting_since = clock_now();
            reading->horizon = MIN(reading->horizon, lane->ticks);
            break;
        }
        /* An agent that has stopped describing types must not cost a wait for each value. */
        if (lane->waiting_since && record.kind == WIRE_VALUE)
            assembler->types_are_late |= clock_now() >= lane->waiting_since + TYPE_WITHIN;
        chain_advance(&lane->chain, &record);
        lane->records_left--;
        lane->next_bind = lane->waiting_since = 0;
        reading->taken++;
    }
    lane->is_parked = true;
}

static void lane_finish(struct assembler *assembler, struct lane *lane, uint64_t now_ns)
{
    pop_from(assembler, lane, 0, now_ns);
    arrfree(lane->stack);
    arrfree(lane->active);
}

static void update_lanes(struct assembler *assembler)
{
    for (ptrdiff_t i = arrlen(assembler->lanes) - 1; i >= 0; i--) {
        struct lane *lane = &assembler->lanes[i];
        if (lane->chain.has_ended) {
            lane_finish(assembler, lane, tick_clock_ns(&assembler->run->clock, lane->ticks));
            arrdelswap(assembler->lanes, i);
        }
    }
    AUTO(array_release) struct chain *found = NULL;
    chains_discover(assembler->ring, &assembler->claims, &found);
    ARRAY_EACH (chain, found)
        if (arrlenu(assembler->lanes) < CHUNK_COUNT)
            arrput(assembler->lanes,
                   ((struct lane){*chain, .tid = assembler->thread_began(assembler, chain)}));
}

size_t assembler_read(struct assembler *assembler, bool is_final)
{
    struct reading reading = {is_final ? UINT64_MAX : ticks_now(), .is_final = is_final};
    size_t catalog_size = assembler->catalog->size_read;
    catalog_update(assembler->catalog, assembler->ring);
    assembler->types_are_late &= catalog_size == assembler->catalog->size_read;
    update_lanes(assembler);
    AUTO(array_release) struct lane **ready = NULL;
    ARRAY_EACH (lane, assembler->lanes) {
        lane->records_left = RECORDS_PER_TURN;
        lane->is_parked = false;
        read_lane(assembler, lane, &reading, false);
        if (!lane->is_parked)
            arrput(ready, lane);
    }
    while (arrlenu(ready)) {
        size_t first = 0;
        for (size_t i = 1; i < arrlenu(ready); i++)
            if (ready[i]->ticks < ready[first]->ticks)
                first = i;
        if (ready[first]->ticks > reading.horizon)
            break;
        read_lane(assembler, ready[first], &reading, true);
        if (ready[first]->is_parked)
            arrdelswap(ready, first);
    }
    return reading.taken;
}

static int by_id_falling(const void *left, const void *right)
{
    return ORDER((*(struct open_call *const *)right)->call.id,
                 (*(struct open_call *const *)left)->call.id);
}

/* An async call's end is not seen once its method is released, so it may have lasted no longer. */
static uint64_t last_seen_ns(const struct assembler *assembler, const struct open_call *open,
                             uint64_t now_ns)
{
    uint64_t released = open->method->released_ticks;
    if (!released || !open->key)
        return now_ns;
    return MIN(now_ns, tick_clock_ns(&assembler->run->clock, released));
}

void assembler_finish(struct assembler *assembler, uint64_t now_ns)
{
    AUTO(array_release) struct open_call **unfinished = NULL;
    ARRAY_EACH (lane, assembler->lanes) {
        ARRAY_EACH (entry, lane->stack) {
            open_call_begin(assembler->run, entry->open);
            arrput(unfinished, entry->open);
        }
    }
    for (size_t i = 0; i < hmlenu(assembler->suspended); i++)
        arrput(unfinished, assembler->suspended[i].value);
    ARRAY_SORT(unfinished, by_id_falling);
    ARRAY_EACH (lane, assembler->lanes)
        now_ns = MAX(now_ns, tick_clock_ns(&assembler->run->clock, lane->ticks));
    ARRAY_EACH (open, unfinished)
        end_call(assembler, *open, CALL_UNFINISHED, last_seen_ns(assembler, *open, now_ns));
    ARRAY_EACH (lane, assembler->lanes)
        lane_finish(assembler, lane, now_ns);
    arrfree(assembler->lanes);
    hmfree(assembler->suspended);
}
