#include "sampler/stop_totals.h"

#include "base/alloc.h"
#include "os/process.h"

enum { FEWEST_SAMPLES = 30, ENOUGH_COPIES = 500 };

char *stop_totals_note(const struct stop_totals *totals, uint64_t interval_ns)
{
    uint64_t samples = totals->cpu_ns / interval_ns;
    if (totals->cpu_ns < totals->other_cpu_ns || samples < FEWEST_SAMPLES || !totals->copies ||
        totals->copies >= MIN(ENOUGH_COPIES, samples / 2))
        return NULL;
    double share = (double)totals->cpu_ns / (double)(totals->cpu_ns + totals->other_cpu_ns);
    return xasprintf(
        "The shares of CPU time are rough: threads were caught at work only %u time%s, "
        "so each such stack counts for about %.1f%%. Record for longer%s.",
        (unsigned)totals->copies, totals->copies == 1 ? "" : "s",
        100 * share / (double)totals->copies, PROCESSES_ARE_WINDOWS ? "" : ", or with CAP_PERFMON");
}
