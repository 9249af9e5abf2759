#pragma once
#include "capture/snapshot.h"
#include "runtime/clr.h"

/* Fills an initialised snapshot. Takes over `clr`. */
bool glance_at(struct clr *clr, struct snapshot *snapshot, struct error *err);
