/* The GC's own account of its work, which GC.GetTotalPauseDuration and GC.CollectionCount give to
 * the program. Suspensions for other purposes are not in it. */
#pragma once
#include "heap/gc_state.h"

enum { GC_GENERATIONS = GEN_2 + 1 };

enum gc_cause {
    GC_CAUSE_ALLOCATION,
    GC_CAUSE_LARGE,
    GC_CAUSE_INDUCED,
    GC_CAUSE_LOW_MEMORY,
    GC_CAUSE_OTHER,
    GC_CAUSE_COUNT,
};

struct gc_totals {
    uint64_t paused_ns;
    uint64_t count, full, large; /* GCs; those of generation 2; those of them for large objects */
    /* What a reading finds added goes to the generation and cause of the latest GC. */
    uint64_t paused_by[GC_GENERATIONS][GC_CAUSE_COUNT];
};

/* Zero it to start. */
struct gc_account {
    struct gc_totals totals; /* since it could first be read */
    struct gc_state state;
    uint64_t settings, total_pause; /* addresses; 0 while they are not known */
    uint64_t paused_us;             /* as last read */
    struct gc_counts counts;        /* likewise */
    enum gc_cause first_cause;      /* of the last GC before that */
    uint64_t next_try;
};

/* Brings the totals up to date. False if they cannot be read, or not yet. */
bool gc_account_update(struct gc_account *account, struct clr *clr);

/* Whether a GC has begun whose pause is not yet in the totals. */
bool gc_account_is_collecting(const struct gc_account *account);
