#include "events/log_route.h"

#include "clr/event_sources.h"
#include "os/clock.h"

#define INSTEAD "; or fire on the log where it is written, with a file: or journal: trigger"
#define NO_LOGGER                                                                                  \
    "the application has no EventSource logger, as with CreateSlimBuilder. Have it call "          \
    "AddEventSourceLogger()" INSTEAD
#define BYPASSED                                                                                   \
    "the application's loggers bypass the EventSource logger, as with UseSerilog or "              \
    "ClearProviders. Give Serilog writeToProviders: true, and call AddEventSourceLogger() after "  \
    "ClearProviders()" INSTEAD

#define LOGGER_CLASS "Microsoft.Extensions.Logging.EventSource.EventSourceLogger"

void log_route_update(struct log_route *route, const struct walker *walker)
{
    if (route->is_open || !walker || !walker->sites.names || clock_now() < route->next_look)
        return;
    route->next_look = clock_now() + (route->is_serving ? 10 * SECOND : SECOND);
    struct heap heap = walker_heap(walker);
    /* Every runtime has this one, so without it the list of sources was not read. */
    if (!event_source_class(heap, "System.Runtime"))
        return;
    route->is_serving = event_source_class(heap, "Microsoft.AspNetCore.Hosting");
    uint64_t bridge = event_source_class(heap, "Microsoft-Extensions-Logging");
    route->is_open = bridge && event_source_has_loaded(heap, bridge, LOGGER_CLASS);
    if (route->is_open)
        route->obstacle = NULL;
    else
        route->obstacle = bridge ? BYPASSED : NO_LOGGER;
}
