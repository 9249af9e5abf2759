#include "recorder/memory_meter.h"

#include "base/alloc.h"
#include "clr/statics.h"
#include "heap/regions.h"
#include "os/clock.h"
#include "target/live.h"

/* A reading takes longer for a larger heap, and gets at most one part in this of a core. */
enum { READING_SHARE = 1000 };

/* Finding the heap's pages is most of a reading's cost, so it waits for a change of the total. */
static uint64_t native_bytes(struct memory_meter *meter, const struct gc_state *gc,
                             const struct region *regions)
{
    const struct process *process = live_target_process(gc->clr->target);
    struct resident_memory *resident = &meter->resident;
    uint64_t anonymous = resident_memory_of(process, NULL).anonymous;
    if (MAX(anonymous, resident->anonymous) - MIN(anonymous, resident->anonymous) >= MEGABYTE) {
        AUTO(array_release) struct address_range *ranges = regions_extent(gc, regions);
        *resident = resident_memory_of(process, ranges);
    }
    return resident->anonymous - MIN(resident->anonymous, resident->within);
}

static bool read_memory(struct memory_meter *meter, struct managed_threads *threads,
                        struct view_memory *memory)
{
    struct clr *clr = threads->clr;
    struct gc_state gc;
    if (!gc_state_open(&gc, clr))
        return false;
    struct gc_counts counts = gc_state_counts(&gc);
    AUTO(array_release) struct region *regions = NULL;
    if (managed_threads_suspender(threads) || !regions_list(&gc, &regions) ||
        !gc_counts_equal(counts, gc_state_counts(&gc)))
        return false;
    *memory = (struct view_memory){.time = clock_now(), .full_gcs = counts.of[GEN_2]};
    ARRAY_EACH (region, regions)
        if (region->generation != GEN_0)
            memory->values[QUANTITY_MANAGED] += region->range.end - region->range.start;
    memory->values[QUANTITY_NATIVE] = native_bytes(meter, &gc, regions);
    memory->values[QUANTITY_DESCRIPTORS] =
        process_count_descriptors(live_target_process(clr->target));
    memory->values[QUANTITY_ASSEMBLIES] = count_assemblies(clr);
    return true;
}

void memory_meter_poll(struct memory_meter *meter, struct managed_threads *threads,
                       size_t thread_count, struct view_memory *memory)
{
    uint64_t now = clock_now();
    if (now < meter->next_reading)
        return;
    uint64_t cpu_before = clock_thread_cpu();
    bool is_read = read_memory(meter, threads, memory);
    memory->values[QUANTITY_THREADS] = thread_count;
    uint64_t rest = (clock_thread_cpu() - cpu_before) * READING_SHARE * (1 + meter->others);
    meter->next_reading = now + MAX(is_read ? SECOND : 0, rest);
}
