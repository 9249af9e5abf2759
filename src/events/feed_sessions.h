/* The tracing sessions that a feed can have, and what each of them asks of the runtime. */
#pragma once
#include "events/bridge.h"
#include "events/event_wants.h"

enum feed_session {
    SESSION_RUNTIME,
    SESSION_SPECS,
    SESSION_REQUESTS,
    SESSION_COUNTERS,
    SESSION_ALLOC,
    SESSION_STATUS, /* this and those after it are of bridges, in the order of enum bridge_kind */
    SESSION_LOG,
    SESSION_METERS,
    SESSION_COUNT,
};

/* Every session of SESSION_RUNTIME has this provider, to which nothing writes. */
#define PROVIDER_ANCHOR "clrlens"

/* For people, and in RECORD_LOST: "runtime", "events", "requests", ... */
const char *feed_session_name(enum feed_session session);

bool feed_session_is_wanted(const struct event_wants *wants, enum feed_session session);

static inline bool feed_session_has_bridge(enum feed_session session)
{
    return session >= SESSION_STATUS;
}

static inline enum bridge_kind feed_session_bridge_kind(enum feed_session session)
{
    return (enum bridge_kind)(session - SESSION_STATUS);
}

struct session_request {
    struct event_provider *providers; /* a growing array */
    char **names;                     /* holds the names that were made for them */
    uint32_t buffer_mb;
    bool uses_stacks;
};

/* A session with a bridge arms it, and the request is valid until that is next armed. */
struct session_request feed_session_request(const struct event_wants *wants,
                                            enum feed_session session, struct bridge *bridge,
                                            unsigned runtime_major);
void session_request_release(struct session_request *request);
