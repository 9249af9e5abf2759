/* Decides which methods a run must stop tracing, to keep within its budget of CPU time, its cap on
 * memory and the threads' stacks. The caller holds the selection's lock, and does the reverting. */
#pragma once
#include "host/jit_meter.h"
#include "tracing/budget.h"
#include "tracing/selection.h"

/* Totals at one moment. */
struct meter_reading {
    uint64_t ns, ticks, process_ns, probe_ticks;
    struct jit_costs jit;
};

struct limiter {
    struct budget budget; /* its share is 0 if there is none */
    uint64_t max_code;
    struct meter_reading last;
    uint64_t forgotten_ns; /* when the gauges were last emptied of old costs */
};

/* Growing arrays of the methods to revert, by cause. */
struct releases {
    struct clrlens_method_id *deep, *costly, *uncalled;
    bool has_alarm; /* a probe waits for limiter_answer_probes */
};

void releases_release(struct releases *releases);

/* When tracing begins. */
void limiter_start(struct limiter *limiter, const struct flow_request *request);

/* Every few milliseconds. */
void limiter_check(struct limiter *limiter, struct selection *selection, struct releases *releases);

/* Once the methods in `deep` are reverted: lets the threads that reported them go on. */
void limiter_answer_probes(const struct selection *selection);
