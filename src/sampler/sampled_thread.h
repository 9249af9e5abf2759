/* What each interval asks of one thread under the sampler. */
#pragma once
#include "sampler/first_readings.h"
#include "sampler/thread_state.h"

/* The stack of CPU time for which there is no copy. */
uint32_t unplaced_stack(struct thread_context *context);

/* Takes a first look, and the reading's files. NULL if the thread has ended. */
struct sampled_thread *sampled_thread_create(struct thread_context *context,
                                             struct first_reading *reading, bool newborn);
void sampled_thread_destroy(struct sampled_thread *thread);

/* Does the current interval's work. Next to free for a thread that is still parked. False if the
 * thread has ended. */
bool sampled_thread_poll(struct thread_context *context, struct sampled_thread *thread);

/* Whether it is likely to need a stop in the next interval. */
bool sampled_thread_wants_stops(const struct sampled_thread *thread);

/* For a restless thread between its polls: asks for a stop if it needs one and is running. Returns
 * whether it needs one. */
bool sampled_thread_try_stop(struct thread_context *context, struct sampled_thread *thread);

/* Closes what a thread that stays parked does not need. */
void sampled_thread_trim(struct thread_context *context, struct sampled_thread *thread);

/* Reads its name, and whether it is stopped. */
void sampled_thread_read_status(struct thread_context *context, struct sampled_thread *thread);

/* `stack` with the frames that perf gave of the kernel. */
uint32_t stack_with_kernel_frames(struct thread_context *context, uint32_t stack,
                                  const char *const *kernel_frames);

enum copy_place trace_place(const struct trace_result *result);

void sampled_thread_on_perf(struct thread_context *context, struct sampled_thread *thread,
                            const struct thread_copy *copy, const char *const *kernel_frames);
void sampled_thread_on_trace(struct thread_context *context, struct sampled_thread *thread,
                             const struct trace_result *result);

/* Where it is now, as far as is known; 0 if it was never seen. */
uint32_t sampled_thread_stack(const struct sampled_thread *thread);
