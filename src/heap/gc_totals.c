/* No table exports these variables, so each is found through the short function of the GC's
 * interface that returns it. */
#include "heap/gc_totals.h"

#include "base/alloc.h"
#include "base/cursor.h"
#include "os/clock.h"

#define RETRY_PERIOD (200 * MILLISECOND)

/* A total that grows by more than this between two readings is some other variable. */
#define LONGEST_PAUSE_US (UINT64_C(3600) * 1000 * 1000)

static uint64_t variable_of(struct clr *clr, uint32_t slot)
{
    struct memory *memory = clr->memory;
    uint64_t vtable =
        memory_pointer(memory, memory_pointer(memory, clr->layout.globals.gc_interface));
    return vtable ? clr->target->arch->returned_variable(memory,
                                                         memory_pointer_at(memory, vtable, slot))
                  : 0;
}

/* The numbers are those of the runtime's GCStart event. */
static enum gc_cause cause_of(uint64_t reason)
{
    static const enum gc_cause causes[] = {
        GC_CAUSE_ALLOCATION, GC_CAUSE_INDUCED,    GC_CAUSE_LOW_MEMORY, GC_CAUSE_OTHER,
        GC_CAUSE_LARGE,      GC_CAUSE_LOW_MEMORY, GC_CAUSE_LARGE,      GC_CAUSE_INDUCED,
        GC_CAUSE_OTHER,      GC_CAUSE_LOW_MEMORY, GC_CAUSE_INDUCED,    GC_CAUSE_LOW_MEMORY,
        GC_CAUSE_LOW_MEMORY, GC_CAUSE_LOW_MEMORY, GC_CAUSE_OTHER,      GC_CAUSE_OTHER,
        GC_CAUSE_OTHER,      GC_CAUSE_INDUCED};
    return reason < COUNT_OF(causes) ? causes[reason] : GC_CAUSE_OTHER;
}

static bool open_account(struct gc_account *account, struct clr *clr)
{
    if (clock_now() < account->next_try)
        return false;
    account->next_try = clock_now() + RETRY_PERIOD;
    if (!gc_state_open(&account->state, clr) || !account->state.counts)
        return false;
    account->settings = variable_of(clr, clr->layout.gc.index_function);
    account->total_pause = account->settings ? variable_of(clr, clr->layout.gc.pause_function) : 0;
    if (!account->total_pause)
        return false;
    account->counts = gc_state_counts(&account->state);
    account->paused_us = memory_u64(clr->memory, account->total_pause);
    account->first_cause =
        cause_of(memory_u32(clr->memory, account->settings + clr->layout.gc.settings_reason));
    return true;
}

static void add_gcs(struct gc_account *account, uint64_t paused_ns)
{
    const struct clr *clr = account->state.clr;
    uint8_t bytes[64];
    memory_read(clr->memory, account->settings, bytes, sizeof bytes);
    struct cursor settings = cursor_over(bytes, sizeof bytes);
    uint64_t generation = cursor_uint_at(settings, clr->layout.gc.settings_generation, 4);
    enum gc_cause cause = cause_of(cursor_uint_at(settings, clr->layout.gc.settings_reason, 4));
    struct gc_counts counts = gc_state_counts(&account->state);
    struct gc_totals *totals = &account->totals;
    uint32_t full = counts.of[GEN_2] - MIN(counts.of[GEN_2], account->counts.of[GEN_2]);
    totals->paused_ns += paused_ns;
    totals->paused_by[MIN(generation, GEN_2)][cause] += paused_ns;
    totals->count += counts.of[GEN_0] - MIN(counts.of[GEN_0], account->counts.of[GEN_0]);
    totals->full += full;
    totals->large += cause == GC_CAUSE_LARGE ? full : 0;
    account->counts = counts;
}

bool gc_account_update(struct gc_account *account, struct clr *clr)
{
    if (!account->total_pause)
        return open_account(account, clr);
    uint64_t paused_us = memory_u64(clr->memory, account->total_pause);
    /* A process that is ending reads as 0. */
    if (paused_us <= account->paused_us)
        return true;
    if (paused_us - account->paused_us > LONGEST_PAUSE_US) {
        account->total_pause = 0;
        account->next_try = UINT64_MAX;
        return false;
    }
    add_gcs(account, (paused_us - account->paused_us) * MICROSECOND);
    account->paused_us = paused_us;
    return true;
}

bool gc_account_is_collecting(const struct gc_account *account)
{
    return gc_state_counts(&account->state).of[GEN_0] != account->counts.of[GEN_0];
}
