#include "os/linux/stop_search.h"

#include <sys/param.h>

#include "base/intern.h"
#include "os/clock.h"

enum { TRIES_PER_CPU = 8, FEWEST_CANDIDATES = 8, CANDIDATES_PER_SHARE = 4 };

#define SHORTEST_GAP MILLISECOND /* between two tries, on average */

void stop_search_init(struct stop_search *search, struct stop_table *table)
{
    *search = (struct stop_search){.table = table, .lead = table->slots};
    preemption_init(&search->preemption);
}

/* Goes round the slots from the one after `slot`, which comes last. NULL if none is sought. */
static struct slot *next_sought(const struct stop_search *search, const struct slot *slot)
{
    struct slot *slots = search->table->slots;
    for (size_t i = 1; i <= SLOT_COUNT; i++) {
        struct slot *next = &slots[((size_t)(slot - slots) + i) % SLOT_COUNT];
        if (next->state == SLOT_SOUGHT)
            return next;
    }
    return NULL;
}

static void choose_cpu(struct stop_search *search)
{
    struct thread_status status;
    search->lead = next_sought(search, search->lead);
    if (thread_read_status(&search->lead->open.thread, &status))
        search->cpu = status.cpu;
    else
        search->lead->period_ns = 0;
}

/* Neither the CPU nor the moment may depend on what the threads do just then. */
static void plan(struct stop_search *search)
{
    unsigned count = 0, cpus = (unsigned)MAX(CPU_COUNT(&search->preemption.allowed), 1);
    uint64_t period = UINT64_MAX;
    EACH_SLOT (slot, search->table) {
        if (slot->state != SLOT_SOUGHT)
            continue;
        uint64_t wanted = slot->period_ns;
        period = MIN(period, wanted);
        count++;
    }
    search->due = 0;
    if (!count)
        return;
    if (search->tries++ % TRIES_PER_CPU == 0)
        choose_cpu(search);
    /* Among many CPUs, any thread but the lead is unlikely to be on this one. */
    search->candidates = MIN(count, MAX(FEWEST_CANDIDATES, CANDIDATES_PER_SHARE * count / cpus));
    uint64_t now = clock_now(), gap = MAX(period / MIN(count, cpus), SHORTEST_GAP);
    search->due = now + gap / 2 + hash_bytes(&now, sizeof now) % gap;
}

uint64_t stop_search_prepare(struct stop_search *search)
{
    if (clock_now() >= search->due)
        plan(search);
    if (!search->due || !preemption_pin(&search->preemption, search->cpu))
        preemption_unpin(&search->preemption);
    uint64_t now = clock_now();
    return search->due ? search->due - MIN(search->due, now) : UINT64_MAX;
}

struct slot *stop_search_try(struct stop_search *search)
{
    bool is_due = search->due && clock_now() >= search->due;
    uint64_t stamp = is_due ? preemption_stamp(&search->preemption) : 0;
    struct slot *slot = search->lead;
    if (slot->state != SLOT_SOUGHT)
        slot = next_sought(search, slot);
    for (unsigned i = 0; stamp && slot && i < search->candidates; i++) {
        uint64_t last_run = thread_read_last_run(&slot->open.thread);
        if (last_run == stamp) {
            slot->stamp = stamp;
            slot->result.was_on_cpu = !preemption_was_late(&search->preemption);
            struct thread_times times = {0};
            thread_read_times(&slot->open.thread, &times);
            slot->cpu_ns = times.cpu_ns - search->preemption.delay_ns;
            return slot;
        }
        slot = next_sought(search, slot);
    }
    return NULL;
}
