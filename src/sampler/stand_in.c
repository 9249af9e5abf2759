#include "sampler/stand_in.h"

#include <string.h>

void copy_pool_add(struct copy_pool *pool, uint32_t stack)
{
    memmove(pool->copies + 1, pool->copies, (POOLED_COPIES - 1) * sizeof *pool->copies);
    pool->copies[0] = (struct pooled_copy){.stand_in.stack = stack};
}

uint32_t copy_pool_use(struct copy_pool *pool, uint64_t interval_ns, uint32_t otherwise)
{
    struct pooled_copy *chosen = NULL;
    for (struct pooled_copy *copy = pool->copies; copy < pool->copies + POOLED_COPIES; copy++) {
        if (!stand_in_is_fresh(&copy->stand_in, interval_ns))
            continue;
        copy->stand_in.uses++;
        if (!chosen || copy->own_uses < chosen->own_uses)
            chosen = copy;
    }
    if (!chosen)
        return otherwise;
    chosen->own_uses++;
    return chosen->stand_in.stack;
}
