#include "sampler/accounting.h"

#include <string.h>
#include <sys/param.h>

#include "base/units.h"

/* The longest scheduler tick, and a margin. */
#define ACCOUNTS_LAG (12 * MILLISECOND)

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

static uint32_t take_copy(struct accounting *accounting)
{
    uint32_t stack = accounting->copies[0];
    memmove(accounting->copies, accounting->copies + 1,
            --accounting->copy_count * sizeof *accounting->copies);
    return stack;
}

void accounting_add_sighting(struct accounting *accounting, uint32_t stack)
{
    accounting->active_stack = stack;
    accounting->blocked_last = false;
}

void accounting_add_copy(struct accounting *accounting, uint32_t stack)
{
    if (accounting->copy_count == ACCOUNTING_COPIES)
        take_copy(accounting);
    accounting->copies[accounting->copy_count++] = stack;
    accounting_add_sighting(accounting, stack);
}

void accounting_wake(struct accounting *accounting, uint64_t end)
{
    uint64_t credit = (uint64_t)(MAX(accounting->cpu_credit, 0) + MAX(accounting->queue_credit, 0));
    uint64_t busy = MAX(1, (credit + accounting->interval_ns / 2) / accounting->interval_ns);
    emit(accounting, accounting->blocked, open_slots(accounting, end - MIN(end, busy)), 0);
}

static uint32_t stand_in_for_copy(const struct accounting *accounting)
{
    return accounting->stand_in ? accounting->stand_in : accounting->active_stack;
}

/* A thread that was woken waits where it blocked; one that was preempted, where it ran. */
static uint32_t queued_stack(const struct accounting *accounting)
{
    return accounting->blocked_last || !accounting->active_stack ? accounting->blocked.stack
                                                                 : accounting->active_stack;
}

bool accounting_lacks_copies(const struct accounting *accounting)
{
    return !accounting->copy_count &&
           accounting->cpu_credit >= (int64_t)accounting->interval_ns * 3 / 2;
}

static bool may_run(const struct accounting *accounting)
{
    int64_t interval = (int64_t)accounting->interval_ns;
    if (!accounting->paced)
        return accounting->active_stack && accounting->cpu_credit >= interval / 2;
    /* A copy from perf is itself proof of CPU time, which the accounts may not show yet. */
    if (accounting->copy_count)
        return accounting->cpu_credit > interval / 2 - (int64_t)ACCOUNTS_LAG / 2;
    return stand_in_for_copy(accounting) && accounting_lacks_copies(accounting);
}

static void emit_running(struct accounting *accounting, uint32_t stack, bool last)
{
    emit(accounting, (struct sample){.state = STATE_RUNNING, .stack = stack}, 1,
         last ? UINT64_MAX : accounting->interval_ns);
    accounting->cpu_credit -= (int64_t)accounting->interval_ns;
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
        (int64_t)((open_slots(accounting, end) + 8) * accounting->interval_ns + ACCOUNTS_LAG);
    return MAX(MIN(credit, reach), -reach);
}

bool accounting_spend(struct accounting *accounting, uint64_t end)
{
    while (open_slots(accounting, end)) {
        bool may_queue = queued_stack(accounting) &&
                         accounting->queue_credit >= (int64_t)accounting->interval_ns / 2;
        if (may_run(accounting))
            emit_running(accounting,
                         accounting->copy_count ? take_copy(accounting)
                                                : stand_in_for_copy(accounting),
                         open_slots(accounting, end) == 1);
        else if (may_queue)
            emit_runnable(accounting, queued_stack(accounting));
        else
            break;
    }
    while (accounting->copy_count > open_slots(accounting, end) + 2)
        take_copy(accounting);
    accounting->cpu_credit = within_reach(accounting, accounting->cpu_credit, end);
    accounting->queue_credit = within_reach(accounting, accounting->queue_credit, end);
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
    uint64_t patience = ACCOUNTS_LAG / accounting->interval_ns + 2;
    while (open_slots(accounting, end) > patience && queued_stack(accounting)) {
        /* Either it blocked between our looks, or it is starved: of a CPU, or by the hypervisor. */
        if (accounting->blocked.stack &&
            accounting->next_slot < accounting->blocked_slot + 4 * patience)
            emit(accounting, accounting->blocked, 1, 0);
        else
            emit_runnable(accounting, queued_stack(accounting));
    }
}

void accounting_settle_all(struct accounting *accounting, uint64_t end, uint32_t last_resort)
{
    uint32_t stack = queued_stack(accounting) ? queued_stack(accounting) : last_resort;
    while (accounting_spend(accounting, end)) {
        if (accounting->cpu_credit > 0 &&
            (stand_in_for_copy(accounting) || !accounting->blocked.stack))
            emit_running(accounting,
                         stand_in_for_copy(accounting) ? stand_in_for_copy(accounting) : stack,
                         false);
        else if (accounting->blocked_last)
            emit(accounting, accounting->blocked, 1, 0);
        else
            emit_runnable(accounting, stack);
    }
    if (accounting->run.count) {
        accounting->run.cpu_ns += accounting->cpu_unreported;
        accounting->cpu_unreported = 0;
    }
}

void accounting_skip(struct accounting *accounting, uint64_t end)
{
    accounting_flush(accounting);
    accounting->next_slot = MAX(accounting->next_slot, end);
    accounting->cpu_credit = accounting->queue_credit = 0;
    accounting->copy_count = 0;
    accounting->cpu_unreported = 0;
}
