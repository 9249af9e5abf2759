/* Makes records of the events, and of the Start and Stop pairs, that a user's specs match. */
#pragma once
#include "events/event_output.h"
#include "events/event_spec.h"

struct spec_counts {
    uint64_t seen; /* events of its provider */
    uint64_t reported;
    uint64_t second, in_second; /* the capture's latest, and the matches so far in it */
    char *blind_spot;           /* why its tests of fields have failed on some event, or NULL */
};

struct spec_events {
    const struct event_spec *specs; /* a growing array */
    struct spec_counts *counts;     /* one for each */
    struct open_pair *open;         /* a hash map */
    char *payload;                  /* of the latest event */
    size_t bytes;
    uint64_t whole_since_ns; /* no event has been lost from this time on */
    uint64_t known_ns, next_sweep_ns;
};

void spec_events_init(struct spec_events *events, const struct event_spec *specs);
void spec_events_deinit(struct spec_events *events);

void spec_events_add(struct spec_events *events, struct event_output *output,
                     const struct nettrace_event *event);

/* Gives up on the starts that should have come by `known_ns`. */
void spec_events_settle(struct spec_events *events, uint64_t known_ns);

void spec_events_in_flight(struct spec_events *events, struct event_output *output,
                           uint64_t least_ns, struct sink *sink);
