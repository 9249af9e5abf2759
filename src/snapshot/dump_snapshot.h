/* The threads and findings of a dump. */
#pragma once
#include "base/error.h"
#include "capture/snapshot.h"

/* `folders` is a growing array of further places where the process's files may be. */
bool dump_snapshot_take(const char *path, const char *const *folders, bool skips_heap,
                        struct snapshot *snapshot, struct error *err);
