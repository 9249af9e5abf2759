#include "tracing/budget.h"

#include "base/alloc.h"

/* An account holds what one busy core earns in this many nanoseconds. */
#define PROBE_BURST 1e9
#define COMPILE_BURST 5e9

/* A process earns at least as if it used this much of a core. A few calls are a large share of an
 * idle process's time, and do it no harm. */
#define LEAST_LOAD 0.1

/* Probes that overspend are cut to this part of the income, so that one cut is enough. */
#define AFTER_A_CUT 0.5

struct budget budget_create(double share)
{
    return (struct budget){.share = share,
                           .probe_credit = share * PROBE_BURST,
                           .compile_credit = share * COMPILE_BURST};
}

void budget_account(struct budget *budget, const struct spending *spent)
{
    double own = spent->process - spent->probes - spent->first_compilations - spent->unpreventable;
    double income = budget->share * MAX(own, LEAST_LOAD * spent->elapsed);
    budget->recent_income += income;
    budget->recent_probes += spent->probes;
    budget->probe_credit += income - spent->probes;
    budget->debt += spent->unpreventable;

    double spare = MAX(0, budget->probe_credit - budget->share * PROBE_BURST);
    budget->probe_credit -= spare;
    if (spare > 0)
        budget->recent_income = budget->recent_probes = 0;
    double repaid = MIN(spare, budget->debt);
    budget->debt -= repaid;
    budget->compile_credit += spare - repaid - spent->first_compilations;
    budget->compile_credit = MIN(budget->compile_credit, budget->share * COMPILE_BURST);
}

double budget_take_excess(struct budget *budget)
{
    /* After a cut, calls that are under way may overdraw the account a little more. */
    double tolerance = budget->share * PROBE_BURST / 10;
    if (budget->probe_credit >= 0 || budget->recent_probes < budget->recent_income + tolerance)
        return 0;
    double excess = 1 - AFTER_A_CUT * budget->recent_income / budget->recent_probes;
    budget->recent_income = budget->recent_probes = 0;
    return excess;
}

bool budget_allows_compiling(const struct budget *budget)
{
    return budget->compile_credit >= 0;
}
