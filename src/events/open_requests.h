/* The requests whose events have not all come yet, by Kestrel's id and by their Activity. */
#pragma once
#include "events/repeated_queries.h"

enum request_part {
    HAS_START = 1, /* this and the next are Kestrel's events, and the next two the bridge's */
    HAS_STOP = 2,
    HAS_BEGIN = 4,
    HAS_STATUS = 8,
    IS_LEFTOVER = 16, /* no request, but the id that one took: it absorbs Kestrel's stop */
};

struct open_request {
    uint64_t key, connection; /* hashes of Kestrel's ids */
    uint64_t span;            /* a hash of its Activity's id, or 0 */
    struct trace_id trace;
    uint64_t id, start_ns, stop_ns;
    char *method, *path;
    char *route_values; /* NULL until an endpoint has been chosen */
    struct query_tally *queries;
    uint32_t tid, bytes;
    uint16_t status;
    uint8_t parts; /* enum request_part */
    bool threw, asks_for_upgrade, is_stream;
};

/* Zero it to start. Adding or removing a request moves the others. */
struct open_requests {
    struct open_request *all; /* these three are hash maps */
    struct request_of_span *spans;
    struct requests_of_trace *traces;
    size_t bytes;
};

void open_requests_deinit(struct open_requests *open);

/* These give NULL if there is none, or for a trace, more than one. */
struct open_request *open_requests_find(struct open_requests *open, uint64_t key);
struct open_request *open_requests_of_span(struct open_requests *open, uint64_t span);
struct open_request *open_requests_of_trace(struct open_requests *open, struct trace_id trace);

struct open_request *open_requests_add(struct open_requests *open, uint64_t key);
void open_requests_remove(struct open_requests *open, struct open_request *request);

/* For a request that has no Activity yet. */
void open_requests_set_activity(struct open_requests *open, struct open_request *request,
                                uint64_t span, struct trace_id trace);

/* Call this after changing a request's texts or queries. */
void open_requests_recount(struct open_requests *open, struct open_request *request);
