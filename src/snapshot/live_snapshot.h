#pragma once
#include "capture/snapshot.h"
#include "clr/clr.h"

/* Fills an initialised snapshot. Takes over `clr`. */
bool live_snapshot_take(struct clr *clr, struct snapshot *snapshot, struct error *err);
