/* What clrlens asks of the DiagnosticSource bridge. Each filter names a listener and one of its
 * events, and the properties to send. All send an argument named `lens`, which tells our events
 * from those that the bridge's other clients asked for. */
#pragma once
#include "events/event_wants.h"

/* A heap text, with one filter a line. */
char *diagnostic_filters(const struct event_wants *wants);
