/* Decodes what diagnostic_filters.h asks for. The runtime sends events thread by thread, and a
 * request moves between threads, so they are kept until they can be taken in the order of time. */
#pragma once
#include "events/event_output.h"

enum step_kind {
    STEP_REQUEST_BEGIN,
    STEP_REQUEST_ROUTED,
    STEP_REQUEST_END,
    STEP_HTTP_BEGIN,
    STEP_EF_CORE_BEGIN,
    STEP_DRIVER_BEGIN, /* of a command in Npgsql or SqlClient, which EF Core may have sent */
    STEP_CALL_END,
};

enum { STEP_SPANS = 3 };

struct diagnostic_step {
    uint64_t time_ns, order;
    enum step_kind kind;
    uint32_t tid;
    uint64_t key;               /* a hash of the id that its source gives the request or call */
    uint64_t spans[STEP_SPANS]; /* hashes of the current Activity's id and its parents', or 0 */
    struct trace_id trace;
    uint32_t status;
    bool failed;
    bool is_stream; /* a request asks for an upgrade, or has been answered with a stream */

    /* Whoever takes the step may take these, and leave NULL. */
    char *text;         /* a route's values, or what a call's record has */
    uint8_t *addresses; /* of a call's stack, as a growing array */
};

/* Zero it to start. */
struct diagnostic_steps {
    struct diagnostic_step *all;
    size_t bytes;
    uint64_t added;
    bool sorted;
};

void diagnostic_steps_deinit(struct diagnostic_steps *steps);

/* Takes any event of the bridge. False if there is no room for it. */
bool diagnostic_steps_add(struct diagnostic_steps *steps, struct event_output *output,
                          const struct nettrace_event *event);

/* Sorts them, and counts those up to `until_ns`, which are then the first of `all`. Take them,
 * and then drop them. */
size_t diagnostic_steps_due(struct diagnostic_steps *steps, uint64_t until_ns);

/* Removes the first `count`. */
void diagnostic_steps_drop(struct diagnostic_steps *steps, size_t count);
