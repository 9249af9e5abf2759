/* A request, a pair of events or a GC pause can be recorded more than once: while it is in flight,
 * and again when it has ended. These keep the best record of each, in a growing array. */
#pragma once
#include "capture/record.h"

void repeats_merge_requests(struct request **requests);
void repeats_merge_outgoing(struct outgoing_call **calls);
void repeats_merge_pairs(struct event **events);

/* A pause that the sampler saw by polling gives way to the runtime's own record of it. What is left
 * of it is dropped if it is shorter than `blur_ns`. */
void repeats_merge_pauses(struct gc_pause **pauses, uint64_t blur_ns);
