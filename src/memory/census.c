#include "memory/census.h"

#include "base/alloc.h"
#include "os/clock.h"
#include "os/host.h"
#include "os/pages.h"
#include "os/resident.h"
#include "target/live.h"

/* The search needs this for each object, beside the graph, and about this much for its holds. */
enum { SCRATCH_PER_NODE = 2 * sizeof(uint32_t), HOLDS_BYTES = 8 << 20 };

enum { ROOM_CHECK_BYTES = 2 << 20 };

static size_t scratch_bytes(const struct graph *graph)
{
    return ((size_t)graph->node_count + 1) * SCRATCH_PER_NODE;
}

static void drop_roots(struct census *census)
{
    if (census->scratch)
        pages_release(census->scratch, scratch_bytes(&census->graph));
    census->scratch = NULL;
    graph_deinit(&census->graph);
    arrfree(census->holds);
    census->totals.flags &= ~(uint32_t)HEAP_HAS_ROOTS;
}

void census_deinit(struct census *census)
{
    drop_roots(census);
    heap_walk_deinit(&census->walk);
    arrfree(census->counts);
}

static void count_batch(struct census *census)
{
    const struct heap_batch *batch = &census->walk.batch;
    size_t known = arrlenu(census->counts), types = arrlenu(census->walk.types.all);
    if (known < types)
        memset(arraddnptr(census->counts, types - known), 0,
               (types - known) * sizeof *census->counts);
    for (size_t i = 0; i < batch->count; i++) {
        struct census_count *count =
            &census->counts[batch->objects[i].type][batch->region.generation];
        count->count++;
        count->bytes += batch->objects[i].size;
    }
}

static void forget_counts(struct census *census)
{
    for (size_t type = 0; type < arrlenu(census->counts); type++)
        for (enum generation generation = 0; generation < GENERATION_COUNT; generation++)
            if (age_of(generation) >= census->walk.forgotten)
                census->counts[type][generation] = (struct census_count){0};
}

/* The target may share our memory limit, and need more at any moment. So the roots get at most half
 * of what would be free without them. */
static bool has_room(struct census *census, uint64_t *checked_at)
{
    uint64_t taken = graph_bytes(&census->graph);
    uint64_t needed = taken + scratch_bytes(&census->graph) + HOLDS_BYTES;
    if (*checked_at && needed < *checked_at + ROOM_CHECK_BYTES)
        return true;
    *checked_at = needed;
    uint64_t room = host_memory_left() + taken;
    return 2 * needed <= room ||
           error_set(&census->no_roots,
                     "they need over half of the %s that this machine or container has free, and "
                     "the service may need that; read a dump on a larger machine",
                     size_format(room).text);
}

static void feed_graph(struct census *census, enum heap_step step, uint64_t *checked_at)
{
    if (!graph_take(&census->graph, step))
        error_set(&census->no_roots,
                  "the heap is over 32 GB, or has more than 4 billion references");
    if (*census->no_roots.message || !has_room(census, checked_at))
        drop_roots(census);
}

static void measure_memory(struct census *census)
{
    const struct gc_state *gc = &census->walk.gc;
    struct heap_totals *totals = &census->totals;
    totals->managed_bytes = regions_bytes(census->walk.regions);
    if (!gc->clr->target->is_live)
        return;
    AUTO(array_release) struct address_range *ranges = regions_extent(gc, census->walk.regions);
    struct resident_memory resident =
        resident_memory_of(live_target_process(gc->clr->target), ranges);
    totals->rss_bytes = resident.all;
    totals->managed_bytes = resident.within;
    totals->native_bytes = resident.anonymous - MIN(resident.anonymous, resident.within);
}

static void add_up(struct census *census)
{
    struct heap_totals *totals = &census->totals;
    for (size_t type = 0; type < arrlenu(census->counts); type++) {
        for (enum generation generation = 0; generation < GENERATION_COUNT; generation++) {
            struct census_count count = census->counts[type][generation];
            *(type == HEAP_TYPE_FREE ? &totals->free_bytes
                                     : &totals->generation_bytes[generation]) += count.bytes;
            totals->object_count += type == HEAP_TYPE_FREE ? 0 : count.count;
        }
    }
    totals->skipped_bytes = heap_walk_skipped(&census->walk);
    totals->flags |= census->walk.is_blurred ? HEAP_IS_BLURRED : 0;
    for (size_t i = 1; i < arrlenu(census->holds); i++)
        totals->live_bytes += census->holds[i].bytes;
}

static void search(struct census *census)
{
    graph_finish(&census->graph);
    census->scratch = pages_reserve(scratch_bytes(&census->graph));
    if (census->scratch) {
        census->holds = holds_find(&census->graph, census->scratch);
        return;
    }
    error_errno(&census->no_roots, "memory for them cannot be reserved");
    drop_roots(census);
}

bool census_take(struct census *census, struct managed_threads *threads, struct names *names,
                 bool wants_roots, struct census_progress *progress, struct error *err)
{
    struct target *target = threads->clr->target;
    *census = (struct census){
        .totals = {.pid = (uint32_t)target->pid, .flags = wants_roots ? HEAP_HAS_ROOTS : 0}};
    if (!heap_walk_init(&census->walk, threads, err))
        return false;
    if (wants_roots && !graph_init(&census->graph, &census->walk, names)) {
        error_errno(&census->no_roots, "memory for them cannot be reserved");
        drop_roots(census);
    }
    uint64_t checked_at = 0;
    for (enum heap_step step = HEAP_WAIT; step != HEAP_DONE;) {
        step = heap_walk_next(&census->walk);
        if (step == HEAP_OBJECTS)
            count_batch(census);
        if (step == HEAP_FORGET)
            forget_counts(census);
        if (step == HEAP_WAIT)
            clock_sleep_until(clock_now() + HEAP_WAIT_TIME);
        if (census->totals.flags & HEAP_HAS_ROOTS)
            feed_graph(census, step, &checked_at);
        if (progress)
            progress->tell(progress, "reading the heap", heap_walk_progress(&census->walk));
    }
    measure_memory(census);
    if (progress && census->totals.flags & HEAP_HAS_ROOTS)
        progress->tell(progress, "following references", 0);
    if (census->totals.flags & HEAP_HAS_ROOTS)
        search(census);
    add_up(census);
    if (target_is_alive(target) && census->totals.object_count)
        return true;
    census_deinit(census);
    if (target->is_live)
        return error_set(err, target_is_alive(target)
                                  ? "no object could be read, as when GCs never stop"
                                  : "the process has ended");
    return error_set(err, "the dump does not hold it; take one with DOTNET_DbgMiniDumpType=2, or "
                          "with 'dotnet-dump collect'");
}
