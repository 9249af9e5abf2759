/* What the recorder does to all of its event feeds at once. `feeds` is a growing array. */
#pragma once
#include "events/event_feed.h"
#include "os/stream.h"

void feeds_pump(struct event_feed *const *feeds);

/* The longest that the recorder may sleep between two pumps. */
uint64_t feeds_pump_period(struct event_feed *const *feeds);

/* Sleeps until events come, or until `deadline`; the period counts only from then. Gives
 * STREAMS_READY at once if some feed has more to do than to wait. */
enum streams_wait feeds_wait(struct event_feed *const *feeds, uint64_t deadline);

bool feeds_tell_gcs(struct event_feed *const *feeds, pid_t pid);

/* Takes the last events of a process that is about to be dropped. Its feed can still be asked how
 * it ended, until the next feeds_drop_ended. */
void feeds_end(struct event_feed *const *feeds, pid_t pid);
void feeds_drop_ended(struct event_feed ***feeds);

void feeds_flush(struct event_feed *const *feeds);

/* Ends the feeds at `end_ns` of the capture, and waits for the events that are on their way. */
void feeds_finish(struct event_feed *const *feeds, uint64_t end_ns);

void feeds_deinit(struct event_feed ***feeds);

/* Whether the exceptions of that process now arrive. */
bool feeds_tell_exceptions(struct event_feed **feeds, pid_t pid);
