/* Makes records of the HTTP calls and database commands that a process sends. */
#pragma once
#include "events/request_events.h"

/* Zero it, then set `wanted`. */
struct outgoing_events {
    bool wanted[OUTGOING_KINDS];   /* another client may have asked the bridge for more */
    struct open_call *open;        /* a hash map */
    struct latest_command *latest; /* a hash map by thread, of EF Core's */
    size_t bytes;
    uint64_t whole_since_ns; /* no event has been lost from this time on */
    uint64_t swept_for_ns;   /* its value when the calls from before it were last given up */
    uint64_t reported[OUTGOING_KINDS];
};

void outgoing_events_deinit(struct outgoing_events *calls);

/* Takes the steps of calls, in the order of time. `requests` has been given all earlier steps. */
void outgoing_events_take(struct outgoing_events *calls, struct request_events *requests,
                          struct event_output *output, struct diagnostic_step *step);

/* After events up to `until_ns` were lost: what began before then may have ended unseen. */
void outgoing_events_mark_gap(struct outgoing_events *calls, uint64_t until_ns);

/* Sends an unfinished record for each that has lasted until `known_ns`. */
void outgoing_events_in_flight(const struct outgoing_events *calls, struct event_output *output,
                               uint64_t known_ns);
