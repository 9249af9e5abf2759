#include "capture/awaits.h"

#include "base/alloc.h"

void awaits_deinit(struct awaits *awaits)
{
    ARRAY_EACH (pool, awaits->pools)
        arrfree(pool->holders);
    arrfree(awaits->pools);
    arrfree(awaits->groups);
    arrfree(awaits->requests);
    arrfree(awaits->task_waits);
    *awaits = (struct awaits){0};
}

static int by_tid(const void *tid, const void *wait)
{
    return ORDER(*(const uint32_t *)tid, ((const struct task_wait *)wait)->tid);
}

const struct task_wait *awaits_task_wait(const struct awaits *awaits, uint32_t tid)
{
    return ARRAY_FIND(awaits->task_waits, &tid, by_tid);
}
