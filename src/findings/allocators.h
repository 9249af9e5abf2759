/* Who allocates, by the sampled allocations of a stretch of time. */
#pragma once
#include "findings/verdict.h"

/* What one place has allocated of one type, on or off the large object heap. */
struct allocator {
    uint32_t type, place; /* a string and a frame */
    uint32_t is_large;
    uint32_t tid; /* the latest */
    uint64_t bytes;
};

/* Zero it to start. */
struct allocators {
    struct interner ids;
    struct allocator *all;
    uint64_t bytes, large_bytes; /* also of places that found no room */
};

/* Leaves it empty, and fit for use. */
void allocators_clear(struct allocators *allocators);

/* Counts what is new in this look. */
void allocators_update(struct allocators *allocators, const struct view *view);

/* Gives the verdict its method, threads and lines of evidence. False if too little is known. */
bool allocators_explain(const struct allocators *allocators, const struct tables *tables,
                        bool large_only, struct verdict *verdict);
