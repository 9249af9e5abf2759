/* Makes request records of Kestrel's RequestStart and RequestStop, and of the status that the
 * DiagnosticSource bridge sends after them. The three may come in any order. */
#pragma once
#include "events/event_output.h"

#define PROVIDER_KESTREL "Microsoft-AspNetCore-Server-Kestrel"

/* What to ask of the bridge. A request ends with one of these two events; unlike
 * HttpRequestIn.Stop, they need no Activity. The names tell our events from those of the bridge's
 * other clients. */
#define STATUS_FIELDS                                                                              \
    ":-clrlensRequest=httpContext.TraceIdentifier;clrlensStatus=httpContext.Response.StatusCode"
#define STATUS_BRIDGE_FILTER                                                                       \
    "Microsoft.AspNetCore/Microsoft.AspNetCore.Hosting.EndRequest" STATUS_FIELDS "\n"              \
    "Microsoft.AspNetCore/Microsoft.AspNetCore.Hosting.UnhandledException" STATUS_FIELDS

/* Zero it to start. */
struct request_events {
    struct open_request *open; /* a hash map by Kestrel's id */
    size_t bytes;
    bool awaits_status;
    uint64_t whole_since_ns; /* no event has been lost from this time on */
    bool ever_lost;
    uint64_t known_ns, next_sweep_ns;
    uint64_t reported, with_status;
};

void request_events_deinit(struct request_events *requests);

/* These take any event of their provider. */
void request_events_add(struct request_events *requests, struct event_output *output,
                        const struct nettrace_event *event);
void request_events_add_status(struct request_events *requests, struct event_output *output,
                               const struct nettrace_event *event);

/* Gives up on the parts that should have come by `known_ns`; if `final`, on all. */
void request_events_settle(struct request_events *requests, struct event_output *output,
                           uint64_t known_ns, bool final);

/* After events up to `until_ns` were lost: what began before then may have ended unseen. */
void request_events_mark_gap(struct request_events *requests, uint64_t until_ns);

void request_events_in_flight(const struct request_events *requests, struct event_output *output,
                              uint64_t least_ns, struct sink *sink);
