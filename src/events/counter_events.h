/* Makes counter records of EventCounters, and of what the Meter bridge sends. */
#pragma once
#include "events/event_output.h"
#include "events/event_wants.h"

#define PROVIDER_RUNTIME_COUNTERS "System.Runtime"

struct counter_events {
    const struct event_wants *wants;
    uint64_t *reported;        /* for each of the wanted counters */
    double *totals;            /* likewise, of the EventCounters that give increments */
    uint32_t plain;            /* a mask of those that have turned out to be one EventCounter */
    uint64_t runtime_reported; /* for SOURCE_COUNTERS */
    double meter_period;       /* in seconds */
};

void counter_events_init(struct counter_events *counters, const struct event_wants *wants);
void counter_events_deinit(struct counter_events *counters);

/* False once every wanted counter is known to be no Meter. */
bool counter_events_need_meters(const struct counter_events *counters);

/* These take any event of their providers. */
void counter_events_add(struct counter_events *counters, struct event_output *output,
                        const struct nettrace_event *event);
void counter_events_add_meter(struct counter_events *counters, struct event_output *output,
                              const struct nettrace_event *event);
