#include "events/counter_events.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "clr/counter_totals.h"
#include "nettrace/payload.h"

void counter_events_init(struct counter_events *counters, const struct event_wants *wants)
{
    *counters = (struct counter_events){
        wants, xcalloc(arrlenu(wants->counters) + 1, sizeof *counters->reported),
        xcalloc(arrlenu(wants->counters) + 1, sizeof *counters->totals), .meter_period = 1};
}

void counter_events_deinit(struct counter_events *counters)
{
    free(counters->reported);
    free(counters->totals);
}

bool counter_events_need_meters(const struct counter_events *counters)
{
    return counters->plain != (1U << arrlenu(counters->wants->counters)) - 1;
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* Counts it for each wanted counter that means it. */
static bool is_wanted(struct counter_events *counters, const char *provider, const char *name,
                      bool plain)
{
    bool wanted = false;
    for (size_t i = 0; i < arrlenu(counters->wants->counters); i++) {
        const char *text = counters->wants->counters[i];
        bool named = strcasecmp(text, name) == 0;
        counters->plain |= (uint32_t)(named && plain) << i;
        if (named || strcasecmp(text, provider) == 0) {
            counters->reported[i]++;
            wanted = true;
        }
    }
    return wanted;
}

static void send(struct event_output *output, uint64_t time_ns, double value, double total,
                 const char *name, const char *tags, const char *unit)
{
    if (isfinite(value) && output_has_room(output))
        SINK_PUT(output->sink, RECORD_COUNTER,
                 .counter = {time_ns, value, output->pid, output_string(output, name),
                             output_string(output, tags), output_string(output, unit), total});
}

/* "Interval=1000". The shortest that any client has asked for holds for all. */
static double period_of(const json_t *fields)
{
    const char *equals = strchr(text_of(fields, "Series"), '=');
    return equals ? strtod(equals + 1, NULL) / 1000 : 1;
}

/* Only a counter that is wanted by its own name has a total. Where the process's memory cannot be
 * read, it counts from the start of the recording. */
static double add_to_total(struct counter_events *counters, struct event_output *output,
                           const char *provider, const char *name, double increment)
{
    size_t index = 0, count = arrlenu(counters->wants->counters);
    while (index < count && strcasecmp(counters->wants->counters[index], name) != 0)
        index++;
    if (index == count)
        return NAN;
    double total;
    if (!output->walker || !output->walker->sites.names ||
        !counter_total_read(walker_heap(output->walker), provider, name + strlen(provider) + 1,
                            &total))
        total = counters->totals[index] + increment;
    return counters->totals[index] = total;
}

void counter_events_add(struct counter_events *counters, struct event_output *output,
                        const struct nettrace_event *event)
{
    if (strcmp(event->type->name, "EventCounters") != 0)
        return;
    json_auto_t *payload = payload_to_json(event);
    const json_t *fields = json_object_get(payload, "Payload");
    const json_t *increment = json_object_get(fields, "Increment");
    const json_t *value = increment ? increment : json_object_get(fields, "Mean");
    const char *provider = event->type->provider;
    AUTO(heap_release) char *name = xasprintf("%s/%s", provider, text_of(fields, "Name"));
    bool of_runtime = counters->wants->sources[SOURCE_COUNTERS] &&
                      strcmp(provider, PROVIDER_RUNTIME_COUNTERS) == 0;
    counters->runtime_reported += of_runtime;
    double seconds = increment ? period_of(fields) : 1;
    if (!json_is_number(value) || (!is_wanted(counters, provider, name, true) && !of_runtime))
        return;
    double number = json_number_value(value);
    double total = increment ? add_to_total(counters, output, provider, name, number) : number;
    send(output, event->time_ns, number / seconds, total, name, "",
         text_of(fields, "DisplayUnits"));
}

static double number_of(const json_t *object, const char *key)
{
    const char *text = text_of(object, key);
    return *text ? strtod(text, NULL) : NAN;
}

/* "0.5=12;0.95=40;0.99=41" */
static void send_quantiles(struct event_output *output, uint64_t time_ns, const char *name,
                           const json_t *fields)
{
    const char *tags = text_of(fields, "tags");
    for (const char *at = text_of(fields, "quantiles"), *equals; (equals = strchr(at, '='));) {
        AUTO(heap_release)
        char *all = xasprintf("%s%squantile=%.*s", tags, *tags ? "," : "", (int)(equals - at), at);
        send(output, time_ns, strtod(equals + 1, NULL), NAN, name, all, text_of(fields, "unit"));
        at = strchrnul(equals, ';');
        at += *at != 0;
    }
}

void counter_events_add_meter(struct counter_events *counters, struct event_output *output,
                              const struct nettrace_event *event)
{
    const char *kind = event->type->name;
    if (!text_ends_with(kind, "ValuePublished"))
        return;
    json_auto_t *fields = payload_to_json(event);
    const char *meter = text_of(fields, "meterName");
    AUTO(heap_release) char *name = xasprintf("%s/%s", meter, text_of(fields, "instrumentName"));
    if (!is_wanted(counters, meter, name, false))
        return;
    send_quantiles(output, event->time_ns, name, fields);
    double total = number_of(fields, text_starts_with(kind, "Gauge") ? "lastValue" : "value");
    bool is_rate = text_starts_with(kind, "Counter");
    double value = is_rate ? number_of(fields, "rate") / counters->meter_period : total;
    send(output, event->time_ns, value, total, name, text_of(fields, "tags"),
         text_of(fields, "unit"));
}
