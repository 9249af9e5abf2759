/* Chooses how a thread that is not blocked gets copied: by perf, by a stop, or by a search of the
 * tracer's. */
#pragma once
#include "sampler/thread_state.h"

/* For a thread that has been given a CPU `switches` more times. Opens or closes its own events, and
 * sets the source of its copies. */
void probes_keep_under_perf(const struct thread_context *context, struct sampled_thread *thread,
                            uint64_t switches);

bool probes_need_stop(const struct sampled_thread *thread);

/* Does nothing if the tracer already owes a result for it, or if it may be waking. */
void probes_request_stop(struct thread_context *context, struct sampled_thread *thread);

/* For a stop that found it in the kernel. */
void probes_note_kernel_stop(const struct thread_context *context, struct sampled_thread *thread);

/* Starts, paces or calls off the search for a restless thread. */
void probes_update_search(struct thread_context *context, struct sampled_thread *thread);

/* For the search's result, with its `error`. */
void probes_end_search(struct thread_context *context, struct sampled_thread *thread, int error);
