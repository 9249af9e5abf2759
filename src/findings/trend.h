/* How a quantity came to its latest peak, in memory that grows only with its logarithm. */
#pragma once
#include <stdint.h>

struct trend_point {
    uint64_t time_ns, value;
};

struct trend {
    struct trend_point *lows; /* a growing array, rising: the last time that it was at each level */
    struct trend_point latest;
};

void trend_deinit(struct trend *trend);
void trend_add(struct trend *trend, struct trend_point reading);

/* Where the rise to the latest reading began: the last that had under a twentieth of it behind. */
struct trend_point trend_start(const struct trend *trend);
