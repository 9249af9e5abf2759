/* A recent stack, which stands in for CPU time that came without a copy. Copies come at random, so
 * a few intervals between two are as fair a sample as any. A long gap means that the work escapes
 * the sampler, and the stack would then be the wrong one. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

#include "base/units.h"

struct stand_in {
    uint32_t stack; /* 0 if there is none yet */
    uint32_t uses;
};

static inline uint64_t stand_in_most_uses(uint64_t interval_ns)
{
    enum { MOST_USES = 16 };
    const uint64_t longest_delay = 100 * MILLISECOND; /* of clrlens itself, on a crowded machine */
    return MAX(MOST_USES, longest_delay / interval_ns);
}

static inline bool stand_in_is_fresh(const struct stand_in *stand_in, uint64_t interval_ns)
{
    return stand_in->stack && stand_in->uses < stand_in_most_uses(interval_ns);
}

/* The stack for one more interval. */
static inline uint32_t stand_in_use(struct stand_in *stand_in, uint64_t interval_ns,
                                    uint32_t unknown_stack)
{
    bool is_fresh = stand_in_is_fresh(stand_in, interval_ns);
    stand_in->uses++;
    return is_fresh ? stand_in->stack : unknown_stack;
}

/* The latest few copies of a thread that is copied far less often than it is sampled. Were each to
 * stand in until the next, one that a long gap happens to follow would count many times, and look
 * like a hot spot. So they share the gaps. */
enum { POOLED_COPIES = 4 };

struct copy_pool {
    struct pooled_copy {
        struct stand_in stand_in; /* whose `uses` count those of the whole pool, and so its age */
        uint32_t own_uses;
    } copies[POOLED_COPIES]; /* newest first */
};

void copy_pool_add(struct copy_pool *pool, uint32_t stack);

/* The least used of those that are fresh, or else `otherwise`. */
uint32_t copy_pool_use(struct copy_pool *pool, uint64_t interval_ns, uint32_t otherwise);
