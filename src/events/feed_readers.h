/* Turns the events of a feed's sessions into records, by passing each to the reader of its kind. */
#pragma once
#include "events/allocation_events.h"
#include "events/counter_events.h"
#include "events/feed_channel.h"
#include "events/gc_events.h"
#include "events/log_route.h"
#include "events/outgoing_events.h"
#include "events/spec_events.h"

struct feed_readers {
    struct gc_events gcs;
    struct request_events requests;
    struct diagnostic_steps steps;
    struct outgoing_events outgoing;
    struct spec_events specs;
    struct counter_events counters;
    struct allocation_events allocations;
    struct log_route log_route;
    uint64_t exceptions, log_messages; /* how many have been sent */
};

void feed_readers_init(struct feed_readers *readers, const struct event_wants *wants);
void feed_readers_deinit(struct feed_readers *readers);

/* Takes an event that came on this channel. Records go to the channel's output. */
void feed_readers_add(struct feed_readers *readers, struct feed_channel *own,
                      const struct nettrace_event *event);

/* Passes on the steps of the DiagnosticSource bridge, all of which have come up to `known_ns`. */
void feed_readers_take_steps(struct feed_readers *readers, struct event_output *output,
                             uint64_t known_ns);
