/* Tells a steady rise from a sawtooth, a step, and a rise that levels off.
 *
 * Time is cut into windows, and only each window's lowest reading counts. A rise is steady if each
 * of the last few lows lies above the one before by about as much. That is judged at several
 * scales, each with windows twice as long as the last, so that a slow rise is seen too. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/units.h"

enum { GROWTH_WINDOWS = 6, GROWTH_SCALES = 14 };

#define SHORTEST_GROWTH_WINDOW (3 * SECOND)

struct growth_point {
    uint64_t time, value;
    uint64_t mark; /* the caller's */
};

/* Zero it to start. */
struct growth_history {
    struct growth_scale {
        struct growth_point lows[GROWTH_WINDOWS]; /* of the closed windows, the latest last */
        unsigned count;
        struct growth_point low; /* of the open one */
        uint64_t opened_at;
    } scales[GROWTH_SCALES];
    struct growth_point latest;
};

void growth_add(struct growth_history *growth, struct growth_point reading);

struct rise {
    struct growth_point first, last;
};

/* The longest steady rise that still goes on, and has gained at least `least` and a tenth. */
bool growth_find(const struct growth_history *growth, uint64_t least, struct rise *rise);
