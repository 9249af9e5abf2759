/* The events of one process, as records. The recorder starts, pumps and ends a feed; others ask it
 * what is in flight and how its sources are. Only event_feed_finish waits for the target.
 *
 * Records reach the sink about 100 ms after what they tell of, and not in time order. */
#pragma once
#include <sys/types.h>

#include "events/etw_feed.h"
#include "events/event_wants.h"
#include "events/source_health.h"
#include "unwind/walker.h"

struct event_feed;

struct feed_target {
    const struct process *process; /* these must outlive the feed */
    struct walker *walker;         /* which names stacks; NULL if the memory cannot be read */
    const struct runtime_identity *runtime;
    struct etw_feed *etw; /* the recorder's, or NULL */
};

/* `origin_ns` is the capture's start, by clock_now. A failure shows in its health and as a note. */
struct event_feed *event_feed_start(const struct event_wants *wants,
                                    const struct feed_target *target, struct tables *tables,
                                    struct sink *sink, uint64_t origin_ns);
void event_feed_destroy(struct event_feed *feed);

/* Does a bounded amount of work. Call it again within the period. */
void event_feed_pump(struct event_feed *feed);
uint64_t event_feed_pump_period(const struct event_feed *feed);

/* Whether it only waits for bytes, so that a pump can be put off until some come. Adds the streams
 * on which they would to a growing array. */
bool event_feed_list_quiet_streams(const struct event_feed *feed, int **streams);

/* While a feed rests, a pump does nothing, and the events wait in the target. */
void event_feed_rest(struct event_feed *feed, bool rests);

/* Switches sampled allocations on or off, unless they are wanted anyway. It fails, with the cause,
 * if they cannot be had. */
bool event_feed_switch_allocations(struct event_feed *feed, bool on, struct error *err);

/* Sends what is in flight, and the losses so far. */
void event_feed_flush(struct event_feed *feed);

/* The first asks the runtime for the rest of the events up to `end_ns` of the capture. The second
 * waits for them, for as long as they keep coming, and flushes; the target may then go. */
void event_feed_stop(struct event_feed *feed, uint64_t end_ns);
void event_feed_finish(struct event_feed *feed);
bool event_feed_is_finished(const struct event_feed *feed);

/* Call this when the tables have been emptied. */
void event_feed_forget_ids(struct event_feed *feed);

pid_t event_feed_pid(const struct event_feed *feed);

/* Whether it now sends a RECORD_GC for every GC. */
bool event_feed_tells_gcs(const struct event_feed *feed);

/* Sends `sink` an unfinished RECORD_REQUEST or RECORD_EVENT for each request and pair that is known
 * to have lasted more than `least_ns` and not to have ended. Cheap enough for every interval. */
void event_feed_in_flight(struct event_feed *feed, uint64_t least_ns, struct sink *sink);

/* Whether its runtime has ended the stream in good order, as it does on a clean exit. */
bool event_feed_ended_cleanly(const struct event_feed *feed);

/* One for each wanted source, spec and counter, as a growing array that the caller frees. Its texts
 * are valid until the recorder's next step. A feed that cannot start is SOURCE_OFF at once. */
struct source_health *event_feed_health(const struct event_feed *feed);
