/* The stretches of memory that hold the managed heap's objects. */
#pragma once
#include "heap/gc_state.h"

/* Objects lie end to end from its start. */
struct region {
    struct address_range range;
    enum generation generation;
    uint64_t reserved_end; /* how far it could grow */
};

/* Replaces the contents of a growing array with the regions that are not empty, by address. They
 * do not overlap. Call it while no GC runs. False if some could not be read. */
bool regions_list(const struct gc_state *gc, struct region **regions);

uint64_t regions_bytes(const struct region *regions);

/* A growing array of the addresses that the GC has taken for objects, used or not. */
struct address_range *regions_extent(const struct gc_state *gc, const struct region *regions);
