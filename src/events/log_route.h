/* Whether an application's ILogger messages can reach the logging bridge at all. They do only by
 * way of the EventSource logger, which some hosts leave out and some libraries go around. */
#pragma once
#include "unwind/walker.h"

/* Zero it to start. */
struct log_route {
    const char *obstacle; /* why they cannot, with the remedy; NULL if they can or may */
    bool is_open;         /* they can */
    bool is_serving;      /* a web host has started, so the application has made its loggers */
    uint64_t next_look;
};

/* Looks at the target's memory, at most once a second, until the route is found open. */
void log_route_update(struct log_route *route, const struct walker *walker);
