/* The garbage collector's own variables: where its heaps are, and how often it has run. */
#pragma once
#include "clr/threads.h"

enum generation { GEN_0, GEN_1, GEN_2, GEN_LARGE, GEN_PINNED, GENERATION_COUNT };

struct gc_state {
    struct clr *clr;
    uint64_t variables; /* the table of their addresses */
    bool is_server;
    uint64_t counts; /* of generation 0's GCs; 0 if the code that reads it was not understood */
    uint32_t counts_stride;
};

/* False if the GC has not started, or is of an unknown layout. */
bool gc_state_open(struct gc_state *gc, struct clr *clr);

/* The address of the variable whose entry in the table is at this offset. */
uint64_t gc_state_variable(const struct gc_state *gc, uint32_t offset);

/* As GC.CollectionCount gives them: a GC counts for its generation and all younger ones, from the
 * moment at which it starts. All are 0 if `gc->counts` is. */
struct gc_counts {
    uint32_t of[GEN_2 + 1];
};

struct gc_counts gc_state_counts(const struct gc_state *gc);

static inline bool gc_counts_equal(struct gc_counts a, struct gc_counts b)
{
    return a.of[GEN_0] == b.of[GEN_0] && a.of[GEN_2] == b.of[GEN_2];
}

/* Whether a GC is past its marking, so that the heap holds its bookkeeping among the objects. */
bool gc_state_is_moving(const struct gc_state *gc);

bool gc_state_is_in_background(const struct gc_state *gc);
