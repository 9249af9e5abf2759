/* One tracing session of a runtime, over its diagnostics socket. No call waits: await `stream`,
 * call event_session_read, and keep a deadline. The runtime ends a session whose stream is closed.
 */
#pragma once
#include "ipc/diagnostics.h"
#include "nettrace/nettrace.h"

struct event_provider {
    const char *name;
    uint64_t keywords;
    uint32_t level;
    const char *arguments; /* KEY=VALUE;..., or NULL */
};

struct session_options {
    const struct event_provider *providers;
    size_t provider_count;
    uint32_t buffer_mb; /* the most that the target keeps for us; past that it drops events */
    bool rundown;       /* on stopping, list all loaded code, which can hold up a GC for seconds */
    bool no_stacks;     /* which makes events cheaper; .NET 9 and later can do without */
    bool version_3;     /* of the stream's format: see renewal.h */
};

struct event_session {
    const struct diagnostics *diagnostics;
    int stream;            /* -1 once the session is over */
    int stop_connection;   /* -1 until a stop is requested */
    uint64_t requested_ns; /* this and the next: by clock_now */
    uint64_t accepted_ns;  /* 0 until the runtime has answered */
    uint64_t id;
    uint32_t buffer_mb;
    uint8_t *reply;
    struct nettrace trace;
};

/* A session that is over, and that may be closed or opened. */
#define EVENT_SESSION_NONE ((struct event_session){.stream = -1, .stop_connection = -1})

bool event_session_open(struct event_session *session, const struct diagnostics *diagnostics,
                        const struct session_options *options, struct nettrace_listener *listener,
                        struct error *err);

/* Passes a bounded amount of what has arrived to the listener. A failure ends the session. */
bool event_session_read(struct event_session *session, struct error *err);

/* The same, for one read of the stream: returns its size. The read that brings the runtime's
 * answer brings no event. */
size_t event_session_read_once(struct event_session *session, bool *failed, struct error *err);

/* An event's time by clock_now. */
uint64_t event_session_time(const struct event_session *session,
                            const struct nettrace_event *event);

/* Once it is accepted, hands it to the guard (os/session_guard.h), which ends it if we cannot. */
void event_session_guard(const struct event_session *session);

/* Once it is accepted, asks the runtime to send what it holds and to end the stream. */
bool event_session_request_stop(struct event_session *session, struct error *err);

void event_session_close(struct event_session *session);
