/* What keeps objects alive, apart from other objects. */
#pragma once
#include "clr/statics.h"
#include "heap/gc_state.h"

/* In the order in which a path from them tells the most. */
enum root_kind {
    ROOT_STATIC,
    ROOT_THREAD_STATIC,
    ROOT_STRONG_HANDLE,
    ROOT_PINNED_HANDLE,
    ROOT_FINALIZER_QUEUE,
    ROOT_STACK, /* any word of a stack counts, so it may be stale or no reference at all */
    ROOT_KINDS,
};

struct root {
    uint64_t object;
    uint64_t slot; /* where the reference lies */
    enum root_kind kind;
    uint32_t index; /* of a static, among the statics; of a stack, its thread's id */
};

/* The second lives as long as the first, as in a ConditionalWeakTable. */
struct dependent_pair {
    uint64_t primary, secondary;
};

/* Growing arrays. Zero it to start. */
struct roots {
    struct static_field *statics;
    struct root *all; /* by kind; the application's statics come first */
    struct dependent_pair *dependents;
};

/* Replaces all but the statics, which the caller lists. */
void roots_read(struct roots *roots, const struct gc_state *gc, struct managed_threads *threads);
void roots_deinit(struct roots *roots);
