#pragma once
#include "base/error.h"
#include "capture/snapshot.h"
#include "os/process.h"

struct snapshot_request {
    bool skips_heap;
    /* Called, unless it is NULL, if the heap takes long. The snapshot then has all but its awaits,
     * and their findings and notes. Those are appended afterwards. */
    void (*on_delay)(struct snapshot_request *self, const struct snapshot *snapshot);
};

/* Fills an initialised snapshot: from outside, or else with the runtime's help. */
bool live_snapshot_take(pid_t pid, struct snapshot_request *request, struct snapshot *snapshot,
                        struct error *err);
