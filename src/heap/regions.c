/* Each heap has a table of generations, and each generation a list of regions. The older GC has
 * segments instead, and no lists for generations 0 and 1: those lie at the end of the young
 * segment, which is in the list of generation 2. A segment's own end lags behind while objects are
 * allocated in it, so the heap notes the young one's end apart. */
#include "heap/regions.h"

#include "base/alloc.h"

enum { MOST_HEAPS = 4096, MOST_REGIONS = 1 << 18 };

/* Indexes into the GC's list of a generation's offsets. */
enum { GENERATION_FIRST_SEGMENT = 1, GENERATION_FIRST_OBJECT = 2 };

struct lister {
    const struct gc_layout *layout;
    struct memory *memory;
    uint64_t generation_size;
    uint32_t first_segment, first_object; /* offsets; the second is LAYOUT_NONE with regions */
    struct region **regions;
    size_t segments_left;
    bool is_whole;
};

/* One heap's variables: the address of its table, and the values of the others. */
struct one_heap {
    uint64_t generations, young_segment, young_end;
};

static uint32_t listed_offset(struct memory *memory, uint64_t offsets, uint32_t index)
{
    return memory_u32(memory, offsets + index * sizeof(uint32_t));
}

static uint64_t generation_member(const struct lister *lister, const struct one_heap *heap,
                                  enum generation generation, uint32_t offset)
{
    return member_pointer(lister->memory, heap->generations + generation * lister->generation_size,
                          offset);
}

static void add(struct lister *lister, uint64_t start, uint64_t end, enum generation generation)
{
    if (!start || start > end || start % memory_pointer_size(lister->memory))
        lister->is_whole = false;
    else if (start < end)
        arrput(*lister->regions, ((struct region){{start, end}, generation, end}));
}

static void add_young_segment(struct lister *lister, const struct one_heap *heap, uint64_t start)
{
    uint64_t gen_1 = generation_member(lister, heap, GEN_1, lister->first_object);
    uint64_t gen_0 = generation_member(lister, heap, GEN_0, lister->first_object);
    add(lister, start, gen_1, GEN_2);
    add(lister, gen_1, gen_0, GEN_1);
    add(lister, gen_0, heap->young_end, GEN_0);
}

static void add_generation(struct lister *lister, const struct one_heap *heap,
                           enum generation generation)
{
    const struct gc_layout *layout = lister->layout;
    size_t word = memory_pointer_size(lister->memory);
    uint64_t segment = generation_member(lister, heap, generation, lister->first_segment);
    lister->is_whole &= segment != 0;
    for (; segment && lister->segments_left; lister->segments_left--) {
        uint8_t bytes[64];
        memory_read(lister->memory, segment, bytes, sizeof bytes);
        struct cursor in = cursor_over(bytes, sizeof bytes);
        uint64_t start = cursor_uint_at(in, layout->segment_start, word);
        size_t known = arrlenu(*lister->regions);
        if (segment != heap->young_segment)
            add(lister, start, cursor_uint_at(in, layout->segment_end, word), generation);
        else if (lister->first_object == LAYOUT_NONE)
            add(lister, start, heap->young_end, generation);
        else
            add_young_segment(lister, heap, start);
        if (arrlenu(*lister->regions) > known)
            arrlast(*lister->regions).reserved_end =
                cursor_uint_at(in, layout->segment_reserved_end, word);
        segment = cursor_uint_at(in, layout->segment_next, word);
    }
    lister->is_whole &= !segment;
}

static void add_heap(struct lister *lister, const struct one_heap *heap)
{
    enum generation first = lister->first_object == LAYOUT_NONE ? GEN_0 : GEN_2;
    for (enum generation generation = first; generation < GENERATION_COUNT; generation++)
        add_generation(lister, heap, generation);
}

static void add_workstation_heap(struct lister *lister, const struct gc_state *gc)
{
    const struct gc_layout *layout = lister->layout;
    struct memory *memory = lister->memory;
    struct one_heap heap = {
        gc_state_variable(gc, layout->variable_generations),
        memory_pointer(memory, gc_state_variable(gc, layout->variable_young_segment)),
        memory_pointer(memory, gc_state_variable(gc, layout->variable_young_end)),
    };
    add_heap(lister, &heap);
}

/* DATAS changes their number as the process runs. */
static void add_server_heaps(struct lister *lister, const struct gc_state *gc)
{
    const struct gc_layout *layout = lister->layout;
    struct memory *memory = lister->memory;
    uint64_t offsets = gc_state_variable(gc, layout->variable_heap_offsets);
    uint64_t heaps = memory_pointer(memory, gc_state_variable(gc, layout->variable_heaps));
    uint32_t count = memory_u32(memory, gc_state_variable(gc, layout->variable_heap_count));
    uint32_t generations = listed_offset(memory, offsets, layout->heap_generations);
    uint32_t young_segment = listed_offset(memory, offsets, layout->heap_young_segment);
    uint32_t young_end = listed_offset(memory, offsets, layout->heap_young_end);
    lister->is_whole = count && count <= MOST_HEAPS;
    for (uint32_t i = 0; i < MIN(count, MOST_HEAPS); i++) {
        uint64_t address = memory_pointer_at(memory, heaps, i);
        struct one_heap heap = {address + generations,
                                member_pointer(memory, address, young_segment),
                                member_pointer(memory, address, young_end)};
        add_heap(lister, &heap);
    }
}

static int by_address(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    return ORDER(a->range.start, b->range.start);
}

/* Only a damaged list has any, such as one that leads back into itself. */
static bool drop_overlaps(struct region *regions)
{
    size_t count = arrlenu(regions), kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || regions[i].range.start >= regions[kept - 1].range.end)
            regions[kept++] = regions[i];
    if (kept < count)
        arrsetlen(regions, kept);
    return kept == count;
}

bool regions_list(const struct gc_state *gc, struct region **regions)
{
    const struct gc_layout *layout = &gc->clr->layout.gc;
    struct memory *memory = gc->clr->memory;
    uint64_t offsets = gc_state_variable(gc, layout->variable_generation_offsets);
    struct lister lister = {
        .layout = layout,
        .memory = memory,
        .generation_size = gc_state_variable(gc, layout->table_generation_size),
        .first_segment = listed_offset(memory, offsets, GENERATION_FIRST_SEGMENT),
        .first_object = listed_offset(memory, offsets, GENERATION_FIRST_OBJECT),
        .regions = regions,
        .segments_left = MOST_REGIONS,
        .is_whole = true,
    };
    ARRAY_CLEAR(*regions);
    if (gc->is_server)
        add_server_heaps(&lister, gc);
    else
        add_workstation_heap(&lister, gc);
    ARRAY_SORT(*regions, by_address);
    return drop_overlaps(*regions) && lister.is_whole;
}

uint64_t regions_bytes(const struct region *regions)
{
    uint64_t bytes = 0;
    ARRAY_EACH (region, regions)
        bytes += region->range.end - region->range.start;
    return bytes;
}

/* Regions all come from one range, which also holds the free ones. Segments lie anywhere. */
struct address_range *regions_extent(const struct gc_state *gc, const struct region *regions)
{
    const struct clr_layout *layout = &gc->clr->layout;
    struct memory *memory = gc->clr->memory;
    uint64_t offsets = gc_state_variable(gc, layout->gc.variable_generation_offsets);
    struct address_range whole = {memory_pointer(memory, layout->globals.gc_range[0]),
                                  memory_pointer(memory, layout->globals.gc_range[1])};
    struct address_range *ranges = NULL;
    if (listed_offset(memory, offsets, GENERATION_FIRST_OBJECT) == LAYOUT_NONE)
        arrput(ranges, whole);
    else
        whole.end = 0;
    ARRAY_EACH (region, regions)
        if (!range_holds(whole, region->range.start))
            arrput(ranges, ((struct address_range){region->range.start, region->reserved_end}));
    return ranges;
}
