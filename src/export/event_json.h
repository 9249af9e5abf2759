/* The fields of each kind of event, other than its type, process and time. The caller owns them. */
#pragma once
#include "export/json.h"

json_t *counter_to_json(const struct tables *tables, const struct counter *counter);
json_t *gc_to_json(const struct tables *tables, const struct gc_pause *pause);
json_t *exception_to_json(const struct tables *tables, const struct exception *exception);
json_t *request_to_json(const struct tables *tables, const struct request *request);
json_t *outgoing_to_json(const struct tables *tables, const struct outgoing_call *call);
json_t *event_to_json(const struct tables *tables, const struct event *event);
json_t *log_to_json(const struct tables *tables, const struct log_message *log);

/* `await` may be NULL. */
json_t *firing_to_json(const struct tables *tables, const struct firing *firing,
                       const struct request_await *await);

/* An event's payload; empty if a damaged file holds something other than an object. */
json_t *event_payload(const struct tables *tables, const struct event *event);

/* Without its frames. */
json_t *allocation_to_json(const struct tables *tables, const struct allocation *allocation);
