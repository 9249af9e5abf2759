/* The settings that a runtime was started with. */
#pragma once
#include "clr/objects.h"

/* Whether its runtime will run createdump when it crashes. */
bool settings_dump_on_crash(char *const *environment);

struct heap_limit {
    uint64_t bytes;     /* 0 if there is none */
    const char *origin; /* in words, such as "set by DOTNET_GCHeapHardLimit" */
};

/* In bytes; 0 where there is no limit, or the size is not known. */
struct memory_sizes {
    uint64_t machine, cgroup;
};

/* The most that the GC will commit. */
struct heap_limit settings_heap_limit(char *const *environment, struct heap heap,
                                      struct memory_sizes sizes);
