#include "findings/growth.h"

#include <string.h>

enum { STEPS = GROWTH_WINDOWS - 1 };

/* Of each step beside their mean, and of the last two beside the first two. */
enum { LEAST_STEP_PERCENT = 60, LEAST_PACE_PERCENT = 75 };

void growth_add(struct growth_history *growth, struct growth_point reading)
{
    growth->latest = reading;
    for (unsigned i = 0; i < GROWTH_SCALES; i++) {
        struct growth_scale *scale = &growth->scales[i];
        bool closes =
            scale->opened_at && reading.time >= scale->opened_at + (SHORTEST_GROWTH_WINDOW << i);
        if (closes) {
            memmove(scale->lows, scale->lows + 1, STEPS * sizeof *scale->lows);
            scale->lows[STEPS] = scale->low;
            scale->count++;
        }
        if (closes || !scale->opened_at) {
            scale->opened_at = reading.time;
            scale->low = reading;
        } else if (reading.value < scale->low.value) {
            scale->low = reading;
        }
    }
}

static bool is_steady(const struct growth_scale *scale, uint64_t least)
{
    uint64_t first = scale->lows[0].value, last = scale->lows[STEPS].value;
    if (scale->count < GROWTH_WINDOWS || last < first + least || last - first < first / 10)
        return false;
    uint64_t step = (last - first) / STEPS * LEAST_STEP_PERCENT / 100;
    for (unsigned i = 0; i < STEPS; i++)
        if (scale->lows[i + 1].value < scale->lows[i].value + step)
            return false;
    uint64_t early = scale->lows[2].value - first, late = last - scale->lows[STEPS - 2].value;
    return late * 100 >= early * LEAST_PACE_PERCENT && scale->low.value >= last + step;
}

bool growth_find(const struct growth_history *growth, uint64_t least, struct rise *rise)
{
    for (unsigned i = GROWTH_SCALES; i-- > 0;) {
        if (is_steady(&growth->scales[i], least)) {
            *rise = (struct rise){growth->scales[i].lows[0], growth->latest};
            return true;
        }
    }
    return false;
}
