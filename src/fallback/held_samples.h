/* Samples of the runtime's sampler, thinned to one interval and held as addresses until the events
 * that name them have arrived. */
#pragma once
#include "capture/record.h"
#include "import/traced_code.h"

struct held_samples {
    const struct process *process;
    bool own_namespace; /* the runtime's thread ids are not ours */
    uint64_t interval_ns;
    uint64_t next_tick; /* one past the latest interval that has a sample; 0 before the first */
    struct interner thread_ids;
    struct held_thread *threads;
    size_t threads_identified, bytes;
    uint64_t intervals_lost, samples_lost; /* since the last held_samples_send */
};

void held_samples_init(struct held_samples *held, const struct process *process,
                       uint64_t interval_ns);
void held_samples_deinit(struct held_samples *held);

/* Keeps the first sample of a thread in each interval. */
void held_samples_add(struct held_samples *held, const struct nettrace_event *event);

/* Looks new threads up in /proc. Call it soon after adding: they may end. */
void held_samples_identify(struct held_samples *held);

/* Sends the threads, and those samples that were taken before `before_ns`. */
void held_samples_send(struct held_samples *held, uint64_t before_ns, struct traced_code *code,
                       struct tables *tables, struct sink *sink);
