/* DiagnosticSource, ILogger and Meters reach a tracing session through bridges, each of which has
 * one setting for the whole process. The first two take the filter of the session that began last,
 * and switch off when any session ends. So we watch the other sessions, ask for their filters
 * together with ours, and begin again when one of them has changed the setting. */
#pragma once
#include "events/event_wants.h"
#include "ipc/event_session.h"
#include "ipc/session_table.h"

enum bridge_kind { BRIDGE_STATUS, BRIDGE_LOG, BRIDGE_METERS };

struct other_session {
    uint64_t id;
    char *arguments;
};

struct bridge {
    enum bridge_kind kind;
    char *filters;                /* our own; NULL for Meters */
    struct other_session *others; /* those that use the bridge, oldest first */
    uint64_t disarmed_until;      /* when to begin again, by clock_now; 0 while it is armed */
    uint64_t refused_until;       /* when to ask again, after the runtime has refused us */
    char *arguments;              /* the latest that we sent */
};

void bridge_init(struct bridge *bridge, enum bridge_kind kind, const struct event_wants *wants);
void bridge_deinit(struct bridge *bridge);

/* Takes note of the sessions that have come and gone, other than `own`. */
void bridge_look(struct bridge *bridge, const struct session_table *table, uint64_t own);

/* Whether another session has the bridge in a way that cannot be shared. */
bool bridge_is_taken(const struct bridge *bridge);

/* The runtime has told us so. */
void bridge_refuse(struct bridge *bridge);

/* What a new session asks for; valid until the next call. `counters` is for BRIDGE_METERS. */
struct event_provider bridge_arm(struct bridge *bridge, char *const *counters);

/* The seconds between the values of Meters, as last armed. */
double bridge_meter_period(const struct bridge *bridge);
