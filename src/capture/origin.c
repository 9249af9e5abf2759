#include "capture/origin.h"

#include <stddef.h>
#include <sys/param.h>

static uint64_t *duration_of(struct record *record)
{
    switch (record->type) {
    case RECORD_GC:
        return &record->gc.duration_ns;
    case RECORD_FINDING:
        return &record->finding.duration_ns;
    case RECORD_REQUEST:
        return &record->request.duration_ns;
    case RECORD_OUTGOING:
        return &record->outgoing.duration_ns;
    case RECORD_EVENT:
        return &record->event.duration_ns;
    case RECORD_CALL:
        return &record->call.duration_ns;
    default:
        return NULL;
    }
}

static bool trim_sample(struct sample *sample, uint64_t early_ns, uint64_t interval_ns)
{
    uint64_t dropped = early_ns / MAX(interval_ns, 1);
    if (dropped >= sample->count)
        return false;
    sample->cpu_ns = sample->cpu_ns / sample->count * (sample->count - dropped);
    sample->count -= (uint32_t)dropped;
    return true;
}

bool origin_apply(const struct origin *origin, struct record *record)
{
    if (record->type == RECORD_CAPTURE)
        record->capture.start_utc_ns = origin->utc_ns;
    if (record->type == RECORD_CAPTURE || record->type == RECORD_PROCESS ||
        record->type == RECORD_THREAD)
        return true;
    /* Every other record starts with its time. */
    uint64_t *time_ns = &record->sample.time_ns, *duration_ns = duration_of(record);
    uint64_t early_ns = origin->time_ns - MIN(origin->time_ns, *time_ns);
    *time_ns = *time_ns + early_ns - origin->time_ns;
    if (!early_ns)
        return true;
    if (record->type == RECORD_SAMPLE)
        return trim_sample(&record->sample, early_ns, origin->interval_ns);
    if (duration_ns && *duration_ns > early_ns) {
        *duration_ns -= early_ns;
        return true;
    }
    return record->type == RECORD_TRIGGER || record->type == RECORD_END ||
           record->type == RECORD_NOTE || record->type == RECORD_LOST;
}
