#include "sampler/accounting.h"

#include <string.h>
#include <sys/param.h>

#include "base/intern.h"
#include "base/units.h"

/* The longest scheduler tick, and a margin. */
#define ACCOUNTS_LAG (12 * MILLISECOND)

/* A thread that only runs for moments may escape every stop. Its CPU time waits this long for one,
 * once it is worth a sample and this much. */
#define LONGEST_WITHOUT_STOP (2 * SECOND)
#define LEAST_UNPLACED (5 * MILLISECOND)

/* The total of time in the kernel moves in steps of 10 ms, and is itself only a sample. */
#define KERNEL_DEBT ((int64_t)(60 * MILLISECOND))
#define KERNEL_SURPLUS ((int64_t)(500 * MILLISECOND))

enum {
    SLOTS_OF_CREDIT = 8,  /* are kept beyond the open ones */
    SLOTS_TO_GIVE_UP = 6, /* of CPU time without any stack, before it is shown as unknown */
    USUAL_USES = 3,       /* of a stand-in, before another is wanted */
};

static uint64_t open_slots(const struct accounting *accounting, uint64_t end)
{
    return end - MIN(end, accounting->next_slot);
}

void accounting_flush(struct accounting *accounting)
{
    if (accounting->run.count)
        SINK_PUT(accounting->sink, RECORD_SAMPLE, .sample = accounting->run);
    accounting->run.count = 0;
    accounting->run.cpu_ns = 0;
}

static void emit(struct accounting *accounting, struct sample kind, uint64_t count, uint64_t cpu_ns)
{
    struct sample *run = &accounting->run;
    if (!count)
        return;
    if (run->state != kind.state || run->wait != kind.wait || run->stack != kind.stack)
        accounting_flush(accounting);
    if (!run->count)
        run->time_ns = accounting->next_slot * accounting->interval_ns;
    run->state = kind.state;
    run->wait = kind.wait;
    run->stack = kind.stack;
    run->count += (uint32_t)count;
    cpu_ns = MIN(cpu_ns, accounting->cpu_unreported);
    run->cpu_ns += cpu_ns;
    accounting->cpu_unreported -= cpu_ns;
    accounting->next_slot += count;
}

void accounting_add_time(struct accounting *accounting, uint64_t cpu_ns, uint64_t queued_ns)
{
    accounting->cpu_credit += (int64_t)cpu_ns;
    accounting->queue_credit += (int64_t)queued_ns;
    accounting->cpu_unreported += cpu_ns;
}

void accounting_add_kernel_time(struct accounting *accounting, uint64_t kernel_ns)
{
    accounting->kernel_credit = MIN(accounting->kernel_credit + (int64_t)kernel_ns, KERNEL_SURPLUS);
}

void accounting_add_sighting(struct accounting *accounting, uint32_t stack)
{
    accounting->active_stack = stack;
    accounting->blocked_last = false;
}

void accounting_add_stand_in(struct accounting *accounting, struct cpu_copy copy)
{
    struct stand_in *replaced = copy.place == AT_WORK ? &accounting->user : &accounting->kernel;
    *replaced = (struct stand_in){copy.stack, 0};
    accounting->latest = copy;
}

static bool uses_pool(const struct accounting *accounting)
{
    return accounting->source == COPIES_BY_STOPS && accounting->has_few_copies &&
           accounting->latest.place != QUEUED_IN_CALL;
}

/* Makes the oldest copy the stand-in. */
static void take_copy(struct accounting *accounting)
{
    accounting_add_stand_in(accounting, accounting->copies[0]);
    if (uses_pool(accounting))
        copy_pool_add(&accounting->pool, accounting->latest.stack);
    memmove(accounting->copies, accounting->copies + 1,
            --accounting->copy_count * sizeof *accounting->copies);
}

void accounting_add_copy(struct accounting *accounting, struct cpu_copy copy)
{
    if (accounting->copy_count == ACCOUNTING_COPIES)
        take_copy(accounting);
    /* Each CPU's copies come in order, but one CPU after another. */
    struct cpu_copy *place = accounting->copies + accounting->copy_count++;
    for (; place > accounting->copies && (int32_t)(place[-1].slot - copy.slot) > 0 && copy.slot;
         place--)
        *place = place[-1];
    *place = copy;
}

static uint64_t slots_paid(const struct accounting *accounting, int64_t credit)
{
    return ((uint64_t)MAX(credit, 0) + accounting->interval_ns / 2) / accounting->interval_ns;
}

void accounting_wake(struct accounting *accounting, uint64_t end)
{
    int64_t credit = MAX(accounting->cpu_credit, 0) + MAX(accounting->queue_credit, 0);
    uint64_t busy = MAX(1, slots_paid(accounting, credit));
    emit(accounting, accounting->blocked, open_slots(accounting, end - MIN(end, busy)), 0);
}

/* Whether the next running interval is one in the kernel, as far as that is known. */
static bool is_kernel_next(const struct accounting *accounting, bool has_copy)
{
    if (accounting->source == COPIES_BY_USER_PERF)
        return !has_copy;
    if (accounting->latest.place != QUEUED_IN_CALL)
        return accounting->latest.place != AT_WORK;
    return accounting->kernel_credit > -KERNEL_DEBT ||
           !stand_in_is_fresh(&accounting->user, accounting->interval_ns);
}

static const struct stand_in *next_stand_in(const struct accounting *accounting)
{
    return is_kernel_next(accounting, false) ? &accounting->kernel : &accounting->user;
}

static bool has_stand_in(const struct accounting *accounting)
{
    return stand_in_is_fresh(next_stand_in(accounting), accounting->interval_ns);
}

static uint32_t use_stand_in(struct accounting *accounting, bool has_copy)
{
    if (!is_kernel_next(accounting, has_copy))
        return stand_in_use(&accounting->user, accounting->interval_ns, accounting->unknown_stack);
    if (accounting->latest.place != IN_FAULT)
        accounting->kernel_credit =
            MAX(accounting->kernel_credit - (int64_t)accounting->interval_ns, -KERNEL_DEBT);
    return stand_in_use(&accounting->kernel, accounting->interval_ns, accounting->unknown_stack);
}

static uint32_t take_running_stack(struct accounting *accounting)
{
    bool has_copy = accounting->copy_count != 0;
    if (has_copy)
        take_copy(accounting);
    uint32_t latest = use_stand_in(accounting, has_copy);
    if (uses_pool(accounting))
        return copy_pool_use(&accounting->pool, accounting->interval_ns, latest);
    accounting->pool = (struct copy_pool){0};
    return latest;
}

/* A thread that was woken waits where it blocked; one that was preempted, where it ran. */
static uint32_t queued_stack(const struct accounting *accounting)
{
    return accounting->blocked_last || !accounting->active_stack ? accounting->blocked.stack
                                                                 : accounting->active_stack;
}

static bool lacks_copies(const struct accounting *accounting)
{
    return !accounting->copy_count &&
           accounting->cpu_credit >= (int64_t)accounting->interval_ns * 3 / 2;
}

bool accounting_wants_stand_in(const struct accounting *accounting)
{
    if (accounting->source == COPIES_BY_STOPS && accounting->copy_count)
        return false;
    return next_stand_in(accounting)->uses >= USUAL_USES ||
           (lacks_copies(accounting) && !has_stand_in(accounting));
}

static int64_t most_credit_without_stack(const struct accounting *accounting)
{
    return (int64_t)(SLOTS_TO_GIVE_UP * accounting->interval_ns + ACCOUNTS_LAG);
}

unsigned accounting_wear(const struct accounting *accounting)
{
    const struct stand_in *next = next_stand_in(accounting);
    if (accounting->copy_count)
        return 0;
    unsigned wear = (unsigned)(100ull * next->uses / stand_in_most_uses(accounting->interval_ns));
    if (next->stack)
        return wear;
    return wear +
           (unsigned)(100 * MAX(accounting->cpu_credit, 0) / most_credit_without_stack(accounting));
}

static bool may_run(const struct accounting *accounting)
{
    int64_t interval = (int64_t)accounting->interval_ns;
    if (accounting->cpu_credit >= most_credit_without_stack(accounting))
        return true;
    bool is_overdue =
        accounting->unplaced_from && accounting->next_slot >= accounting->unplaced_from;
    if (accounting->source == COPIES_BY_STOPS)
        return (accounting->copy_count || has_stand_in(accounting) || is_overdue) &&
               accounting->cpu_credit >= interval / 2;
    /* A copy from perf is itself proof of CPU time, which the accounts may not show yet. */
    if (accounting->copy_count)
        return accounting->cpu_credit > interval / 2 - (int64_t)ACCOUNTS_LAG / 2;
    return has_stand_in(accounting) && lacks_copies(accounting);
}

static void emit_running(struct accounting *accounting, bool last)
{
    struct sample kind = {.state = STATE_RUNNING, .stack = take_running_stack(accounting)};
    emit(accounting, kind, 1, last ? UINT64_MAX : accounting->interval_ns);
    accounting->cpu_credit -= (int64_t)accounting->interval_ns;
    accounting->unplaced_from = 0;
}

static void emit_runnable(struct accounting *accounting, uint32_t stack)
{
    emit(accounting, (struct sample){.state = STATE_RUNNABLE, .stack = stack}, 1, 0);
    accounting->queue_credit -= (int64_t)accounting->interval_ns;
}

/* Credit that found no interval must not colour those of much later. */
static int64_t within_reach(const struct accounting *accounting, int64_t credit, uint64_t end)
{
    int64_t reach =
        (int64_t)((open_slots(accounting, end) + SLOTS_OF_CREDIT) * accounting->interval_ns +
                  ACCOUNTS_LAG);
    return MAX(MIN(credit, reach), -reach);
}

/* How many intervals the accounts may take to explain one. */
static uint64_t patience(const struct accounting *accounting)
{
    return ACCOUNTS_LAG / accounting->interval_ns + 2;
}

static bool has_blocked_lately(const struct accounting *accounting)
{
    uint64_t span = 4 * MAX(patience(accounting), accounting->step);
    return accounting->blocked.stack && accounting->next_slot < accounting->blocked_slot + span;
}

void accounting_spread(struct accounting *accounting, uint64_t end)
{
    for (uint64_t open;
         (open = open_slots(accounting, end)) > 1 && has_blocked_lately(accounting);) {
        uint64_t paid = slots_paid(accounting, accounting->cpu_credit);
        uint64_t running = may_run(accounting) ? MAX(1, paid) : 0;
        uint64_t queued = slots_paid(accounting, accounting->queue_credit);
        /* CPU time that still lacks a stack must keep its intervals. */
        uint64_t waiting = running ? 0 : paid;
        if (!running && (!queued || waiting + queued >= open))
            return;
        uint64_t seed[] = {accounting->next_slot, accounting->run.tid};
        uint64_t draw = hash_bytes(seed, sizeof seed);
        bool is_timed = accounting->copy_count && accounting->source != COPIES_BY_STOPS;
        bool is_due =
            is_timed ? (int32_t)(accounting->copies->slot - (uint32_t)accounting->next_slot) <= 0
                     : draw % open < running;
        if (running >= open || (running && is_due))
            emit_running(accounting, false);
        else if (draw / open % (open - running - waiting) < queued)
            emit_runnable(accounting, queued_stack(accounting));
        else
            emit(accounting, accounting->blocked, 1, 0);
    }
}

bool accounting_spend(struct accounting *accounting, uint64_t end)
{
    while (open_slots(accounting, end)) {
        bool may_queue = queued_stack(accounting) &&
                         accounting->queue_credit >= (int64_t)accounting->interval_ns / 2;
        if (may_run(accounting))
            emit_running(accounting, open_slots(accounting, end) == 1);
        else if (may_queue)
            emit_runnable(accounting, queued_stack(accounting));
        else
            break;
    }
    while (accounting->copy_count > open_slots(accounting, end) + 2)
        take_copy(accounting);
    accounting->cpu_credit = within_reach(accounting, accounting->cpu_credit, end);
    accounting->queue_credit = within_reach(accounting, accounting->queue_credit, end);
    if (!accounting->unplaced_from &&
        accounting->cpu_credit >= (int64_t)MAX(accounting->interval_ns / 2, LEAST_UNPLACED))
        accounting->unplaced_from = end + LONGEST_WITHOUT_STOP / accounting->interval_ns;
    return open_slots(accounting, end) != 0;
}

void accounting_settle_blocked(struct accounting *accounting, uint64_t end)
{
    accounting->blocked_last = true;
    accounting->blocked_slot = end;
    emit(accounting, accounting->blocked, open_slots(accounting, end), UINT64_MAX);
}

void accounting_settle_overdue(struct accounting *accounting, uint64_t end)
{
    while (open_slots(accounting, end) > patience(accounting) && queued_stack(accounting)) {
        /* Either it blocked between our looks, or it is starved: of a CPU, or by the hypervisor. */
        if (has_blocked_lately(accounting))
            emit(accounting, accounting->blocked, 1, 0);
        else
            emit_runnable(accounting, queued_stack(accounting));
    }
}

static void report_rest_of_cpu(struct accounting *accounting)
{
    if (!accounting->run.count)
        return;
    accounting->run.cpu_ns += accounting->cpu_unreported;
    accounting->cpu_unreported = 0;
}

void accounting_settle_all(struct accounting *accounting, uint64_t end)
{
    uint32_t queued = queued_stack(accounting);
    while (accounting_spend(accounting, end)) {
        /* The totals of a thread that is still at work lag, so any credit will do for that one. */
        bool is_at_work =
            !accounting->blocked_last && (accounting->copy_count || has_stand_in(accounting));
        int64_t least = is_at_work ? 1 : (int64_t)accounting->interval_ns / 2;
        if (accounting->cpu_credit >= least)
            emit_running(accounting, false);
        else if (accounting->blocked_last)
            emit(accounting, accounting->blocked, 1, 0);
        else
            emit_runnable(accounting, queued ? queued : accounting->unknown_stack);
    }
    report_rest_of_cpu(accounting);
}

void accounting_settle_ended(struct accounting *accounting, uint64_t alive_slot, uint64_t end)
{
    accounting_spend(accounting, end);
    if (accounting->blocked_last)
        emit(accounting, accounting->blocked, open_slots(accounting, end - 1), 0);
    else
        accounting_settle_all(accounting, alive_slot);
    report_rest_of_cpu(accounting);
}

void accounting_skip(struct accounting *accounting, uint64_t end)
{
    accounting_flush(accounting);
    accounting->next_slot = MAX(accounting->next_slot, end);
    accounting->cpu_credit = accounting->queue_credit = accounting->kernel_credit = 0;
    accounting->copy_count = 0;
    accounting->cpu_unreported = accounting->unplaced_from = 0;
}
