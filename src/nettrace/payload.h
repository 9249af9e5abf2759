/* An event's payload as JSON, by the description of its fields that the stream or we have. */
#pragma once
#include <jansson.h>

#include "nettrace/nettrace.h"

/* Replaces the growing array `*text` with an object, NUL-terminated beyond its length. What does
 * not fit its description is given as {"bytes": "HEX"}, and then the result is false. NaN,
 * infinities and integers past 2^53 are strings. */
bool payload_to_text(const struct nettrace_event *event, char **text);

/* Whether a type that has been through payload_to_text came with an empty list of fields. */
bool payload_is_undescribed(const struct event_type *type);

/* The same object, which the caller owns. */
json_t *payload_to_json(const struct nettrace_event *event);

/* The event's name, also for those of the runtime; NULL if it has none. */
const char *payload_event_name(const struct event_type *type);
