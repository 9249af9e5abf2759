/* A capture that is cut from a longer recording starts where it was cut. */
#pragma once
#include <stdbool.h>

#include "capture/record.h"

struct origin {
    uint64_t time_ns; /* of the cut, in the recording's time; a whole number of intervals */
    uint64_t utc_ns;  /* the same moment, since 1970 */
    uint64_t interval_ns;
};

/* Makes a record's time count from the origin, and trims what began before it. False if nothing of
 * the record is left. */
bool origin_apply(const struct origin *origin, struct record *record);
