/* What the files of a feed share: event_feed.c runs it, feed_sessions.c says what each session
 * asks for and makes of its events, and feed_health.c says how it is doing. */
#pragma once
#include "events/bridge.h"
#include "events/channel.h"
#include "events/counter_events.h"
#include "events/event_feed.h"
#include "events/gc_events.h"
#include "events/request_events.h"
#include "events/spec_events.h"

enum feed_session {
    SESSION_RUNTIME,
    SESSION_SPECS,
    SESSION_REQUESTS,
    SESSION_COUNTERS,
    SESSION_STATUS, /* this and those after it are of bridges, in the order of enum bridge_kind */
    SESSION_LOG,
    SESSION_METERS,
    SESSION_COUNT,
};

enum { BRIDGE_COUNT = SESSION_COUNT - SESSION_STATUS };

/* What a capture is told only once. */
enum feed_notice {
    NOTICE_SHARED = 1,
    NOTICE_DISARMED = 2,
    NOTICE_TAKEN = 4,
    NOTICE_REFUSED_OTHER = 8,
    NOTICE_LIMIT = 16,
    NOTICE_FAILED = 32,
    NOTICE_UNANSWERED = 64,
    NOTICE_BLIND = 128,
};

struct feed_channel {
    struct channel channel;
    struct event_feed *feed;
    enum feed_session session;
    uint64_t lost_sent, reopen_at, overflow_noted_at;
    bool table_changed;
    unsigned notices; /* enum feed_notice */
    char *remark;     /* the latest of them */
};

struct event_feed {
    struct event_output output;
    const struct event_wants *wants;
    const struct process *process;
    unsigned runtime_major;
    struct diagnostics diagnostics;
    struct feed_channel channels[SESSION_COUNT];
    struct bridge bridges[BRIDGE_COUNT];
    struct session_table table;
    bool table_sought;
    bool exiting;          /* the runtime has ended a session of its own accord */
    bool ending, finished; /* by event_feed_stop and event_feed_finish */

    struct gc_events gcs;
    struct request_events requests;
    struct spec_events specs;
    struct counter_events counters;
    uint64_t exceptions, log_messages;
};

/* Every session of SESSION_RUNTIME has this provider, to which nothing writes. */
#define PROVIDER_ANCHOR "clrlens"

bool feed_session_is_wanted(const struct event_wants *wants, enum feed_session session);

/* Renews the session if it is live. */
void feed_session_open(struct feed_channel *channel);
void feed_session_on_event(struct channel *channel, const struct nettrace_event *event);

/* For people, and in RECORD_LOST: "runtime", "events", "requests", ... */
const char *feed_session_name(enum feed_session session);

/* Sends a note, unless the channel has had one of this kind. */
void feed_notice(struct feed_channel *channel, enum feed_notice notice, const char *format, ...)
    PRINTF(3, 4);
void feed_note(struct event_feed *feed, const char *text);

/* Notes that events may have been dropped without being counted, but not too often. */
void feed_note_overflow(struct feed_channel *own);

/* Notes what has failed or gone unanswered. */
void feed_check_health(struct event_feed *feed);

/* Notes each provider and counter that never reported. */
void feed_note_silence(struct event_feed *feed);
