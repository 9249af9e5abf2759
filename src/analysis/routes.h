/* A capture's requests, summed by method and route. */
#pragma once
#include "capture/capture.h"

struct route {
    const char *name; /* "GET /orders/{id}" */
    bool is_stream;   /* its requests are WebSockets or the like, which are summed apart */
    uint64_t count, errors, unfinished;
    uint64_t median_ns, p99_ns; /* an unfinished request counts with its time so far */
    const struct request *longest;
};

struct routes {
    struct route *all; /* a growing array: those with errors, then by their longest, then streams */
    uint32_t *of_request; /* an index into `all` for each of the capture's requests */
    struct interner names;
};

/* A request that came without its route takes that of others with such a path, or else a guess. */
void routes_init(struct routes *routes, const struct capture *capture);
void routes_deinit(struct routes *routes);
