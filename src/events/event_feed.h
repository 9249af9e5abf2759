/* The events of one process, as records. The recorder starts, pumps and ends a feed; others ask it
 * what is in flight and how its sources are. No call waits for the target.
 *
 * Records reach the sink about 100 ms after what they tell of, and not in time order. */
#pragma once
#include <sys/types.h>

#include "events/event_wants.h"

struct event_feed;

pid_t event_feed_pid(const struct event_feed *feed);

/* Sends `sink` an unfinished RECORD_REQUEST or RECORD_EVENT for each request and pair that is known
 * to have lasted more than `least_ns` and not to have ended. Cheap enough for every interval. */
void event_feed_in_flight(struct event_feed *feed, uint64_t least_ns, struct sink *sink);

/* Whether its runtime has ended the stream in good order, as it does on a clean exit. */
bool event_feed_ended_cleanly(const struct event_feed *feed);

enum source_state {
    SOURCE_STARTING,   /* the runtime has been asked; this lasts a few seconds at most */
    SOURCE_UNANSWERED, /* it has not answered, being stopped or stuck; it still may */
    SOURCE_LIVE,
    SOURCE_SILENT,   /* live, but this provider or counter has never reported: is it misspelled? */
    SOURCE_DISARMED, /* by another tracing client, for now */
    SOURCE_OFF,      /* for good: diagnostics are off, or the runtime refused */
};

/* "starting", "unanswered", "live", "silent", "disarmed" or "off". */
const char *source_state_name(enum source_state state);

struct source_health {
    const char *name; /* event_source_name, a spec's text, or a counter's PROVIDER/NAME */
    enum source_state state;
    const char *detail; /* why, or what else the user should know; "" if nothing */
    uint64_t reported;  /* records so far */
    uint64_t lost;      /* events dropped from the session that it shares with other sources */
};

/* One for each wanted source, spec and counter, as a growing array that the caller frees. Its texts
 * are valid until the recorder's next step. A feed that cannot start is SOURCE_OFF at once. */
struct source_health *event_feed_health(const struct event_feed *feed);
