/* The runtime describes no field of an event that has one of a type it cannot describe, such as
 * byte[] or TimeSpan. The parameters of the event's method then tell what the fields are. */
#pragma once
#include "clr/objects.h"
#include "nettrace/nettrace_event.h"

/* Gives the type a plan for its payloads, if its method can be found and has no unknown types. */
void declared_fields_adopt(struct heap heap, struct event_type *type);
