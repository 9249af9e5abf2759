/* One look at a heap: its objects counted by type and, if asked for, how they are held. */
#pragma once
#include "capture/heap_summary.h"
#include "memory/holds.h"

struct census_count {
    uint64_t count, bytes;
};

/* Told how far the work is, from 0 to 1, many times a second. */
struct census_progress {
    void (*tell)(struct census_progress *self, const char *stage, double share);
};

struct census {
    struct heap_walk walk;
    struct heap_totals totals;
    struct census_count (*counts)[GENERATION_COUNT]; /* a growing array, by a type's number */

    /* These are zero without HEAP_HAS_ROOTS. */
    struct graph graph;
    struct heap_hold *holds;
    uint32_t *scratch;
    struct error no_roots; /* why there are none, though they were asked for */
};

/* `census` must not move. Deinit it only after success. `progress` may be NULL. */
bool census_take(struct census *census, struct managed_threads *threads, struct names *names,
                 bool wants_roots, struct census_progress *progress, struct error *err);
void census_deinit(struct census *census);
