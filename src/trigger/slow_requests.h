/* Events tell that a request is slow, but neither what it waits for nor whether it is a stream,
 * which is meant to last. So a hit of `request>` is held back until a look at the heap has. */
#pragma once
#include "recorder/recorder.h"
#include "trigger/armed.h"

/* Zero it to start. */
struct slow_requests {
    struct interner streams;      /* the requests that were found to be, by pid and id */
    struct interner stream_paths; /* hashes, for when no look can be had */
};

void slow_requests_deinit(struct slow_requests *slow);

/* For a request in flight. Not to be called within the recorder's sink. */
void slow_requests_check(struct slow_requests *slow, struct recorder *recorder,
                         struct armed_trigger *armed, const struct request *request);

/* Whether a request that has ended was a stream. */
bool slow_requests_was_stream(const struct slow_requests *slow, const struct tables *tables,
                              const struct request *request);
