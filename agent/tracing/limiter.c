#include "tracing/limiter.h"

#include "base/alloc.h"
#include "base/units.h"
#include "platform/cpu.h"
#include "platform/platform.h"
#include "tracing/gauges.h"
#include "tracing/ring.h"

#define ACCOUNT_EVERY (10 * MILLISECOND)

struct method_cost {
    uint32_t id;
    uint64_t ticks;
};

void releases_release(struct releases *releases)
{
    arrfree(releases->deep);
    arrfree(releases->costly);
    arrfree(releases->uncalled);
}

static struct meter_reading read_meters(void)
{
    struct meter_reading now = {.ns = platform_now_ns()};
    now.ticks = cpu_ticks();
    now.process_ns = platform_process_cpu_ns();
    now.probe_ticks = gauges_total();
    now.jit = jit_meter_read();
    return now;
}

void limiter_start(struct limiter *limiter, const struct flow_request *request)
{
    *limiter = (struct limiter){.budget = budget_create(request->budget / (double)WHOLE_BUDGET),
                                .max_code = request->max_code,
                                .last = read_meters()};
}

static void account(struct limiter *limiter)
{
    struct meter_reading now = read_meters(), last = limiter->last;
    double elapsed = (double)(now.ns - last.ns);
    double ns_per_tick = now.ticks > last.ticks ? elapsed / (double)(now.ticks - last.ticks) : 0;
    struct spending spent = {
        .elapsed = elapsed,
        .process = (double)(now.process_ns - last.process_ns),
        .probes = (double)(now.probe_ticks - last.probe_ticks) * ns_per_tick,
        .first_compilations = (double)(now.jit.first_ns - last.jit.first_ns),
        .unpreventable = (double)(now.jit.later_ns - last.jit.later_ns),
    };
    budget_account(&limiter->budget, &spent);
    limiter->last = now;
}

static int by_cost_falling(const void *left, const void *right)
{
    return ORDER(((const struct method_cost *)right)->ticks,
                 ((const struct method_cost *)left)->ticks);
}

/* Probes cost about the same in any method, so the costliest are those that are called most. */
static void release_costliest(struct selection *selection, double excess,
                              struct clrlens_method_id **released)
{
    AUTO(array_release) struct method_cost *costs = NULL;
    double total = 0;
    for (uint32_t id = 0; id < selection->id_count; id++) {
        struct method_cost cost = {id, gauges_take_cost(id)};
        total += (double)cost.ticks;
        if (cost.ticks)
            arrput(costs, cost);
    }
    ARRAY_SORT(costs, by_cost_falling);
    double left_to_cut = excess * total;
    for (size_t i = 0; i < arrlenu(costs) && left_to_cut > 0; i++) {
        selection_stop_tracing(selection, costs[i].id, RELEASED_FOR_COST, released);
        left_to_cut -= (double)costs[i].ticks;
    }
}

/* The gauges must cover the same stretch of time as the budget's recent figures. */
static void forget_costs(struct limiter *limiter, const struct selection *selection)
{
    if (limiter->last.ns < limiter->forgotten_ns + SECOND)
        return;
    for (uint32_t id = 0; id < selection->id_count; id++)
        gauges_take_cost(id);
    limiter->forgotten_ns = limiter->last.ns;
}

static void release_deep(struct selection *selection, struct clrlens_method_id **released)
{
    for (uint32_t id = 0; id < selection->id_count; id++)
        if (gauges_is_deep(id))
            selection_stop_tracing(selection, id, RELEASED_FOR_STACK, released);
}

void limiter_check(struct limiter *limiter, struct selection *selection, struct releases *releases)
{
    releases->has_alarm = gauges_take_alarm();
    if (releases->has_alarm)
        release_deep(selection, &releases->deep);
    if (platform_now_ns() < limiter->last.ns + ACCOUNT_EVERY)
        return;
    account(limiter);
    live.ring->code_bytes = limiter->last.jit.kept_bytes;
    if (limiter->last.jit.kept_bytes > limiter->max_code)
        selection_close(selection, CLOSED_FOR_MEMORY, &releases->uncalled);
    if (limiter->budget.share == 0)
        return;
    if (!budget_allows_compiling(&limiter->budget))
        selection_close(selection, CLOSED_FOR_COST, &releases->uncalled);
    double excess = budget_take_excess(&limiter->budget);
    if (excess > 0)
        release_costliest(selection, excess, &releases->costly);
    else if (limiter->budget.recent_probes == 0)
        forget_costs(limiter, selection);
}

void limiter_answer_probes(const struct selection *selection)
{
    for (uint32_t id = 0; id < selection->id_count; id++)
        if (gauges_is_deep(id) && !selection_is_tracing(selection, id))
            gauges_answer(id);
}
