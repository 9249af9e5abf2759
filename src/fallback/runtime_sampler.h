/* Samples a process through its runtime's own sampler: the last resort, where its memory may not
 * be read or its runtime is unknown. docs/fallback.md says what that costs. */
#pragma once
#include "base/units.h"
#include "capture/record.h"
#include "capture/tables.h"
#include "os/process.h"

struct runtime_sampler;

/* Waits a few seconds at most for the runtime to answer; a handled signal ends any wait here.
 * `process` must outlive the result, and times count from `origin_ns`, or if that is 0 from the
 * answer. NULL on failure. */
struct runtime_sampler *runtime_sampler_start(const struct process *process, uint64_t origin_ns,
                                              uint64_t interval_ns, struct error *err);

/* Takes in what the runtime has sent, without waiting. False once it has ended the session. */
bool runtime_sampler_pump(struct runtime_sampler *sampler);

/* Whether the session, now over, ended in another way than by the runtime's exit or a fault. */
bool runtime_sampler_broke_off(const struct runtime_sampler *sampler);

/* For a new sampler that goes on where another broke off: the intervals between count as lost. */
void runtime_sampler_continue(struct runtime_sampler *sampler,
                              const struct runtime_sampler *earlier);

/* Pump at least this often. */
#define RUNTIME_SAMPLER_PUMP_PERIOD (10 * MILLISECOND)

/* Sends thread, sample, lost and note records, which run a few tenths of a second behind. Call it
 * about once a second. It keeps no ids, so the tables may differ from call to call. */
void runtime_sampler_flush(struct runtime_sampler *sampler, struct tables *tables,
                           struct sink *sink);

/* Ends the session, waiting briefly for the samples up to `end_ns`; the next flush sends them. */
void runtime_sampler_stop(struct runtime_sampler *sampler, uint64_t end_ns);

void runtime_sampler_release(struct runtime_sampler **sampler);

/* Sends one sample of each thread that is in managed code, or was called from it. */
bool runtime_sampler_snapshot(const struct process *process, struct tables *tables,
                              struct sink *sink, struct error *err);
