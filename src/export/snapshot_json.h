#pragma once
#include <stdio.h>

#include "capture/snapshot.h"

/* One object on one line. */
void snapshot_write_json(const struct snapshot *snapshot, FILE *out);
