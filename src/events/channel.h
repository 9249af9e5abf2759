/* One tracing session of a feed, read at a pace that leaves the sampler its time. Sources have
 * separate sessions so that a flood in one drops nothing from the others. */
#pragma once
#include "events/event_output.h"
#include "events/renewal.h"
#include "ipc/event_session.h"

enum channel_state {
    CHANNEL_UNUSED,
    CHANNEL_WAITING, /* to be opened */
    CHANNEL_ASKED,
    CHANNEL_LIVE,
    CHANNEL_STOPPING, /* then it waits again */
    CHANNEL_FAILED,
};

/* Times without a unit are by clock_now, and the others from the capture's start. */
struct channel {
    struct nettrace_listener listener;
    void (*on_event)(struct channel *self, const struct nettrace_event *event);
    struct event_output *output;
    enum channel_state state;
    struct event_session session;
    struct error failure;
    uint64_t waiting_since, first_live_at;

    /* See renewal.h. The successor is not read until the session before it has ended. */
    bool renewable;
    uint32_t flood_buffer_mb; /* what it was opened with, and comes down to in a flood */
    struct event_session successor;
    struct session_load load, earlier_load;
    uint64_t overflowed_at; /* when events may last have been dropped without being counted */

    int64_t credit; /* the CPU time that it may still use */
    uint64_t credited_at, bytes_at;
    uint64_t flooded_at; /* when the runtime last had more to send than the socket holds */
    uint64_t lost_at;
    bool backlog, ended_cleanly;

    uint64_t latest_ns;  /* of any event so far */
    uint64_t ordered_ns; /* no event that is earlier will come after one that is later */
    uint64_t known_ns;   /* every event up to here has arrived */
    uint64_t lost, lost_in_session;
};

/* The events that reach `on_event` have the capture's times. */
void channel_init(struct channel *channel, struct event_output *output,
                  void (*on_event)(struct channel *self, const struct nettrace_event *event));

void channel_open(struct channel *channel, const struct diagnostics *diagnostics,
                  struct session_options options);

/* Whether it is time for channel_renew. */
bool channel_needs_renewal(struct channel *channel);

/* Replaces a live session, with no gap. `options` are those that it was opened with. */
void channel_renew(struct channel *channel, struct session_options options);

/* Reads what has arrived, within its share of time unless `all`. Returns how many more events the
 * runtime is now known to have dropped. */
uint64_t channel_read(struct channel *channel, bool all);

/* Takes what the output has just dropped for its own loss. */
void channel_count_dropped(struct channel *channel);

/* Asks the runtime to send the rest; one that has not yet answered is given up. */
void channel_stop(struct channel *channel);

void channel_close(struct channel *channel);
