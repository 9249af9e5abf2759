#include "findings/trend.h"

#include "base/alloc.h"

/* Readings closer than one part in this are of one level. */
enum { RESOLUTION = 64 };

void trend_deinit(struct trend *trend)
{
    arrfree(trend->lows);
}

void trend_add(struct trend *trend, struct trend_point reading)
{
    trend->latest = reading;
    while (arrlenu(trend->lows) && arrlast(trend->lows).value >= reading.value)
        (void)arrpop(trend->lows);
    if (arrlenu(trend->lows) &&
        reading.value - arrlast(trend->lows).value < reading.value / RESOLUTION)
        arrlast(trend->lows).time_ns = reading.time_ns;
    else
        arrput(trend->lows, reading);
}

struct trend_point trend_start(const struct trend *trend)
{
    if (!arrlenu(trend->lows))
        return trend->latest;
    struct trend_point start = trend->lows[0];
    uint64_t threshold = start.value + (trend->latest.value - start.value) / 20;
    ARRAY_EACH (low, trend->lows)
        if (low->value <= threshold)
            start = *low;
    return start;
}
