/* An event's payload as JSON, by the description of its fields that the stream or we have. */
#pragma once
#include <jansson.h>

#include "events/nettrace.h"

/* Always an object, which the caller owns. What does not fit its description is given as
 * {"bytes": "HEX"}. NaN, infinities and integers past 2^53 are strings. */
json_t *payload_to_json(const struct nettrace_event *event);

/* The event's name, also for those of the runtime; NULL if it has none. */
const char *payload_event_name(const struct event_type *type);
