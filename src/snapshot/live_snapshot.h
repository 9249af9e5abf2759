#pragma once
#include "capture/snapshot.h"
#include "clr/clr.h"

struct snapshot_request {
    bool skips_heap;
    /* Called, unless it is NULL, if the heap takes long. The snapshot then has all but its awaits,
     * and their findings and notes. Those are appended afterwards. */
    void (*on_delay)(struct snapshot_request *self, const struct snapshot *snapshot);
};

/* Fills an initialised snapshot. Takes over `clr`. */
bool live_snapshot_take(struct clr *clr, struct snapshot_request *request,
                        struct snapshot *snapshot, struct error *err);
