/* The settings that a runtime was started with. */
#pragma once
#include "runtime/objects.h"

/* Whether its runtime will run createdump when it crashes. */
bool settings_dump_on_crash(const struct process *process);

struct heap_limit {
    uint64_t bytes;     /* 0 if there is none */
    const char *origin; /* in words, such as "set by DOTNET_GCHeapHardLimit" */
};

/* The most that the GC will commit. `cgroup_limit` is 0 if there is none. */
struct heap_limit settings_heap_limit(const struct process *process, struct heap heap,
                                      uint64_t cgroup_limit);
