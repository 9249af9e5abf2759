#include "sampler/ledger.h"

#include <string.h>
#include <sys/param.h>

#include "base/units.h"

/* The longest scheduler tick, and a margin. */
#define ACCOUNTS_LAG (12 * MILLISECOND)

static uint64_t open_slots(const struct ledger *ledger, uint64_t end)
{
    return end - MIN(end, ledger->next_slot);
}

void ledger_flush(struct ledger *ledger)
{
    if (ledger->run.count)
        SINK_PUT(ledger->sink, RECORD_SAMPLE, .sample = ledger->run);
    ledger->run.count = 0;
    ledger->run.cpu_ns = 0;
}

static void emit(struct ledger *ledger, struct sample kind, uint64_t count, uint64_t cpu_ns)
{
    struct sample *run = &ledger->run;
    if (!count)
        return;
    if (run->state != kind.state || run->wait != kind.wait || run->stack != kind.stack)
        ledger_flush(ledger);
    if (!run->count)
        run->time_ns = ledger->next_slot * ledger->interval_ns;
    run->state = kind.state;
    run->wait = kind.wait;
    run->stack = kind.stack;
    run->count += (uint32_t)count;
    cpu_ns = MIN(cpu_ns, ledger->cpu_unreported);
    run->cpu_ns += cpu_ns;
    ledger->cpu_unreported -= cpu_ns;
    ledger->next_slot += count;
}

void ledger_add_time(struct ledger *ledger, uint64_t cpu_ns, uint64_t queued_ns)
{
    ledger->cpu_credit += (int64_t)cpu_ns;
    ledger->queue_credit += (int64_t)queued_ns;
    ledger->cpu_unreported += cpu_ns;
}

static uint32_t take_copy(struct ledger *ledger)
{
    uint32_t stack = ledger->copies[0];
    memmove(ledger->copies, ledger->copies + 1, --ledger->copy_count * sizeof *ledger->copies);
    return stack;
}

void ledger_add_sighting(struct ledger *ledger, uint32_t stack)
{
    ledger->active_stack = stack;
    ledger->blocked_last = false;
}

void ledger_add_copy(struct ledger *ledger, uint32_t stack)
{
    if (ledger->copy_count == LEDGER_COPIES)
        take_copy(ledger);
    ledger->copies[ledger->copy_count++] = stack;
    ledger_add_sighting(ledger, stack);
}

void ledger_wake(struct ledger *ledger, uint64_t end)
{
    uint64_t credit = (uint64_t)(MAX(ledger->cpu_credit, 0) + MAX(ledger->queue_credit, 0));
    uint64_t busy = MAX(1, (credit + ledger->interval_ns / 2) / ledger->interval_ns);
    emit(ledger, ledger->blocked, open_slots(ledger, end - MIN(end, busy)), 0);
}

static uint32_t stand_in_for_copy(const struct ledger *ledger)
{
    return ledger->stand_in ? ledger->stand_in : ledger->active_stack;
}

/* A thread that was woken waits where it blocked; one that was preempted, where it ran. */
static uint32_t queued_stack(const struct ledger *ledger)
{
    return ledger->blocked_last || !ledger->active_stack ? ledger->blocked.stack
                                                         : ledger->active_stack;
}

bool ledger_lacks_copies(const struct ledger *ledger)
{
    return !ledger->copy_count && ledger->cpu_credit >= (int64_t)ledger->interval_ns * 3 / 2;
}

static bool may_run(const struct ledger *ledger)
{
    int64_t interval = (int64_t)ledger->interval_ns;
    if (!ledger->paced)
        return ledger->active_stack && ledger->cpu_credit >= interval / 2;
    /* A copy from perf is itself proof of CPU time, which the accounts may not show yet. */
    if (ledger->copy_count)
        return ledger->cpu_credit > interval / 2 - (int64_t)ACCOUNTS_LAG / 2;
    return stand_in_for_copy(ledger) && ledger_lacks_copies(ledger);
}

static void emit_running(struct ledger *ledger, uint32_t stack, bool last)
{
    emit(ledger, (struct sample){.state = STATE_RUNNING, .stack = stack}, 1,
         last ? UINT64_MAX : ledger->interval_ns);
    ledger->cpu_credit -= (int64_t)ledger->interval_ns;
}

static void emit_runnable(struct ledger *ledger, uint32_t stack)
{
    emit(ledger, (struct sample){.state = STATE_RUNNABLE, .stack = stack}, 1, 0);
    ledger->queue_credit -= (int64_t)ledger->interval_ns;
}

/* Credit that found no interval must not colour those of much later. */
static int64_t within_reach(const struct ledger *ledger, int64_t credit, uint64_t end)
{
    int64_t reach = (int64_t)((open_slots(ledger, end) + 8) * ledger->interval_ns + ACCOUNTS_LAG);
    return MAX(MIN(credit, reach), -reach);
}

bool ledger_spend(struct ledger *ledger, uint64_t end)
{
    while (open_slots(ledger, end)) {
        bool may_queue =
            queued_stack(ledger) && ledger->queue_credit >= (int64_t)ledger->interval_ns / 2;
        if (may_run(ledger))
            emit_running(ledger, ledger->copy_count ? take_copy(ledger) : stand_in_for_copy(ledger),
                         open_slots(ledger, end) == 1);
        else if (may_queue)
            emit_runnable(ledger, queued_stack(ledger));
        else
            break;
    }
    while (ledger->copy_count > open_slots(ledger, end) + 2)
        take_copy(ledger);
    ledger->cpu_credit = within_reach(ledger, ledger->cpu_credit, end);
    ledger->queue_credit = within_reach(ledger, ledger->queue_credit, end);
    return open_slots(ledger, end) != 0;
}

void ledger_settle_blocked(struct ledger *ledger, uint64_t end)
{
    ledger->blocked_last = true;
    ledger->blocked_slot = end;
    emit(ledger, ledger->blocked, open_slots(ledger, end), UINT64_MAX);
}

void ledger_settle_overdue(struct ledger *ledger, uint64_t end)
{
    uint64_t patience = ACCOUNTS_LAG / ledger->interval_ns + 2;
    while (open_slots(ledger, end) > patience && queued_stack(ledger)) {
        /* Either it blocked between our looks, or it is starved: of a CPU, or by the hypervisor. */
        if (ledger->blocked.stack && ledger->next_slot < ledger->blocked_slot + 4 * patience)
            emit(ledger, ledger->blocked, 1, 0);
        else
            emit_runnable(ledger, queued_stack(ledger));
    }
}

void ledger_settle_all(struct ledger *ledger, uint64_t end, uint32_t last_resort)
{
    uint32_t stack = queued_stack(ledger) ? queued_stack(ledger) : last_resort;
    while (ledger_spend(ledger, end)) {
        if (ledger->cpu_credit > 0 && (stand_in_for_copy(ledger) || !ledger->blocked.stack))
            emit_running(ledger, stand_in_for_copy(ledger) ? stand_in_for_copy(ledger) : stack,
                         false);
        else if (ledger->blocked_last)
            emit(ledger, ledger->blocked, 1, 0);
        else
            emit_runnable(ledger, stack);
    }
    if (ledger->run.count) {
        ledger->run.cpu_ns += ledger->cpu_unreported;
        ledger->cpu_unreported = 0;
    }
}

void ledger_skip(struct ledger *ledger, uint64_t end)
{
    ledger_flush(ledger);
    ledger->next_slot = MAX(ledger->next_slot, end);
    ledger->cpu_credit = ledger->queue_credit = 0;
    ledger->copy_count = 0;
    ledger->cpu_unreported = 0;
}
