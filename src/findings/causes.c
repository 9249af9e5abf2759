#include "findings/causes.h"

#include "base/alloc.h"

static bool holds_up(const struct verdict *cause, uint32_t tid)
{
    return has_thread(cause->threads, tid) || has_thread(cause->victims, tid);
}

static bool holds_up_most(const struct verdict *cause, const struct verdict *effect)
{
    size_t held = 0;
    ARRAY_EACH (tid, effect->threads)
        held += holds_up(cause, *tid);
    return held * 2 > arrlenu(effect->threads);
}

static bool explains_contention(const struct verdict *cause, const struct verdict *effect)
{
    switch (cause->kind) {
    case FINDING_GC_STALL:
    case FINDING_FINALIZER_STUCK:
        return has_thread(cause->threads, effect->owner) || holds_up_most(cause, effect) ||
               (arrlenu(effect->victims) == 1 && has_thread(cause->threads, *effect->victims));
    case FINDING_LOCK_CONTENTION:
        /* In a chain of locks, the last owner is at fault. A ring with timeouts has no last. */
        return has_thread(cause->victims, effect->owner) && !cause->has_waiting_owner;
    default:
        return false;
    }
}

static bool explains_busy_thread(const struct verdict *cause, const struct verdict *effect)
{
    switch (cause->kind) {
    case FINDING_CPU_STARVED:
        return effect->may_lack_cpu;
    case FINDING_GC_STALL:
        return holds_up_most(cause, effect);
    case FINDING_LOCK_CONTENTION:
        return has_thread(effect->threads, cause->owner) && !cause->is_tentative;
    case FINDING_EXCEPTION_STORM:
    case FINDING_GC_HEAVY:
    case FINDING_JIT_HEAVY:
        return cause->is_tentative || verdicts_share_method(cause, effect) ||
               holds_up_most(cause, effect);
    default:
        return false;
    }
}

bool verdict_explains(const struct verdict *cause, const struct verdict *effect)
{
    if (cause->is_of_quota)
        return effect->may_lack_cpu || effect->kind == FINDING_GC_HEAVY ||
               effect->kind == FINDING_JIT_HEAVY || effect->kind == FINDING_BUSY_THREAD;
    switch (effect->kind) {
    case FINDING_FINALIZER_STUCK:
        return (cause->kind == FINDING_DEADLOCK) && holds_up(cause, effect->threads[0]);
    case FINDING_POOL_STARVATION:
        return (cause->kind == FINDING_DEADLOCK || cause->kind == FINDING_FINALIZER_STUCK ||
                cause->kind == FINDING_LOCK_CONTENTION) &&
               holds_up_most(cause, effect);
    case FINDING_LOCK_CONTENTION:
        return cause != effect && explains_contention(cause, effect);
    case FINDING_GC_HEAVY:
        return (cause->kind == FINDING_EXCEPTION_STORM || cause->kind == FINDING_JIT_HEAVY) &&
               verdicts_share_method(cause, effect);
    case FINDING_MEMORY_GROWTH:
        /* Work piles up behind these. */
        return cause->kind == FINDING_POOL_STARVATION || cause->kind == FINDING_REQUEST_STALL ||
               cause->kind == FINDING_FINALIZER_STUCK;
    case FINDING_BUSY_THREAD:
        return explains_busy_thread(cause, effect);
    default:
        return false;
    }
}
