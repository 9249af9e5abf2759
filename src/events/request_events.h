/* Makes request records. Kestrel's RequestStart and RequestStop give the times and the path, and
 * come in any order. The DiagnosticSource bridge adds the route, the trace id and the status, but
 * another client can switch it off, so a request is recorded without those too. */
#pragma once
#include "events/diagnostic_steps.h"
#include "events/open_requests.h"

#define PROVIDER_KESTREL "Microsoft-AspNetCore-Server-Kestrel"

/* Zero it to start. */
struct request_events {
    struct open_requests open;
    struct repeated_queries repeats;
    bool awaits_status;      /* the bridge is live */
    bool upgrade_is_routine; /* ordinary requests ask for one too, as behind some proxies */
    uint64_t whole_since_ns; /* no event has been lost from this time on */
    bool ever_lost;
    uint64_t known_ns, next_sweep_ns;
    uint64_t reported, with_status;
};

void request_events_deinit(struct request_events *requests);

/* Takes any event of Kestrel. */
void request_events_add(struct request_events *requests, struct event_output *output,
                        const struct nettrace_event *event);

/* Takes the bridge's steps of requests, in the order of time. */
void request_events_take(struct request_events *requests, struct event_output *output,
                         struct diagnostic_step *step);

/* Zeros stand for no request. */
struct request_link {
    uint64_t key, id;
};

/* The request on whose behalf a call begins. */
struct request_link request_events_find_maker(struct request_events *requests,
                                              const struct diagnostic_step *call);

/* Takes note of a command that has ended, if its request has not. */
void request_events_count_query(struct request_events *requests, struct request_link link,
                                const struct tables *tables, const struct outgoing_call *command);

/* Gives up on the parts that should have come by `known_ns`; if `final`, on all. */
void request_events_settle(struct request_events *requests, struct event_output *output,
                           uint64_t known_ns, bool final);

/* After events up to `until_ns` were lost: what began before then may have ended unseen. */
void request_events_mark_gap(struct request_events *requests, uint64_t until_ns);

void request_events_in_flight(const struct request_events *requests, struct event_output *output,
                              uint64_t least_ns, struct sink *sink);
