/* Handles: the GC's map has buckets, a bucket has a table for each CPU under Server GC, and a table
 * has a list of segments. A segment is blocks of 64 handles, and its header gives each block's
 * type. The second objects of dependent handles lie in another block of the same segment.
 *
 * The finalizer queue is one array, divided by fill pointers. */
#include "heap/roots.h"

#include "base/alloc.h"

enum {
    HANDLE_STRONG = 2,
    HANDLE_PINNED = 3,
    HANDLE_DEPENDENT = 6,
    HANDLE_ASYNC_PINNED = 7,
    HANDLE_SIZED = 8
};
enum {
    SEGMENT_SIZE = 64 << 10,
    SEGMENT_HEADER_SIZE = 4096,
    HANDLES_PER_BLOCK = 64,
    BUCKETS_PER_MAP = 10
};
enum { MOST_TABLES = 4096, MOST_SEGMENTS = 1 << 14, MOST_ROOTS = 1 << 24, MOST_HEAPS = 4096 };
enum { FIRST_READY_FILL = 4, LAST_READY_FILL = 6 };

/* A transition frame lies within the last managed frame, which may reach this far below it. */
enum { FRAME_MARGIN = 1024, STACK_PAGE = 4096, LONGEST_STACK = 16 << 20 };

struct reader {
    struct roots *roots;
    const struct gc_state *gc;
    const struct gc_layout *layout;
    struct memory *memory;
    uint64_t word;
    size_t segments_left;
};

static void add(struct reader *reader, struct root root)
{
    if (root.object && root.object % reader->word == 0 && arrlenu(reader->roots->all) < MOST_ROOTS)
        arrput(reader->roots->all, root);
}

static void add_range(struct reader *reader, struct address_range range, enum root_kind kind,
                      uint32_t index)
{
    size_t size =
        range.start < range.end ? MIN(range.end - range.start, MOST_ROOTS * reader->word) : 0;
    AUTO(array_release) uint64_t *values = memory_pointers(reader->memory, range.start, size);
    for (size_t i = 0; i < arrlenu(values); i++)
        add(reader, (struct root){values[i], range.start + i * reader->word, kind, index});
}

static void add_statics(struct reader *reader, bool of_application)
{
    const struct static_field *statics = reader->roots->statics;
    ARRAY_EACH (field, statics)
        if (field->is_application == of_application)
            add(reader, (struct root){memory_pointer(reader->memory, field->slot), field->slot,
                                      ROOT_STATIC, (uint32_t)(field - statics)});
}

static void add_dependents(struct reader *reader, uint64_t primaries, uint64_t secondaries)
{
    for (uint64_t i = 0; i < HANDLES_PER_BLOCK; i++) {
        struct dependent_pair pair = {memory_pointer_at(reader->memory, primaries, i),
                                      memory_pointer_at(reader->memory, secondaries, i)};
        if (pair.primary && pair.secondary && arrlenu(reader->roots->dependents) < MOST_ROOTS)
            arrput(reader->roots->dependents, pair);
    }
}

static void add_segment(struct reader *reader, uint64_t segment)
{
    uint64_t block_size = HANDLES_PER_BLOCK * reader->word, first = segment + SEGMENT_HEADER_SIZE;
    for (uint64_t i = 0; i < (SEGMENT_SIZE - SEGMENT_HEADER_SIZE) / block_size; i++) {
        uint8_t type = memory_u8(reader->memory, segment + reader->layout->handle_block_types + i);
        struct address_range block = {first + i * block_size, first + (i + 1) * block_size};
        if (type == HANDLE_STRONG || type == HANDLE_SIZED)
            add_range(reader, block, ROOT_STRONG_HANDLE, 0);
        if (type == HANDLE_PINNED || type == HANDLE_ASYNC_PINNED)
            add_range(reader, block, ROOT_PINNED_HANDLE, 0);
        if (type != HANDLE_DEPENDENT)
            continue;
        uint8_t other = memory_u8(reader->memory, segment + reader->layout->handle_block_data + i);
        add_dependents(reader, block.start, first + other * block_size);
    }
}

/* Nothing tells how many tables a bucket has, but each points at a segment that points back. */
static void add_bucket(struct reader *reader, uint64_t bucket)
{
    const struct gc_layout *layout = reader->layout;
    struct memory *memory = reader->memory;
    uint64_t tables = memory_pointer(memory, bucket), word = reader->word;
    for (uint64_t i = 0; i < (reader->gc->is_server ? MOST_TABLES : 1); i++) {
        uint64_t table = memory_pointer_at(memory, tables, i);
        uint64_t segment = member_pointer(memory, table, layout->handle_table_segments);
        if (!segment ||
            memory_pointer(memory, segment + layout->handle_segment_next + word) != table)
            return;
        for (; segment && reader->segments_left; reader->segments_left--) {
            add_segment(reader, segment);
            segment = member_pointer(memory, segment, layout->handle_segment_next);
        }
    }
}

static void add_handles(struct reader *reader)
{
    uint64_t map = gc_state_variable(reader->gc, reader->layout->variable_handles);
    uint64_t buckets = memory_pointer(reader->memory, map);
    for (uint64_t i = 0; i < BUCKETS_PER_MAP; i++) {
        uint64_t bucket = memory_pointer_at(reader->memory, buckets, i);
        if (bucket)
            add_bucket(reader, bucket);
    }
}

static void add_finalizer_queue(struct reader *reader, uint64_t queue)
{
    struct address_range ready = {memory_pointer_at(reader->memory, queue, FIRST_READY_FILL),
                                  memory_pointer_at(reader->memory, queue, LAST_READY_FILL)};
    add_range(reader, ready, ROOT_FINALIZER_QUEUE, 0);
}

static void add_finalizer_queues(struct reader *reader)
{
    const struct gc_state *gc = reader->gc;
    const struct gc_layout *layout = reader->layout;
    struct memory *memory = reader->memory;
    if (!gc->is_server) {
        add_finalizer_queue(
            reader,
            memory_pointer(memory, gc_state_variable(gc, layout->variable_finalizer_queue)));
        return;
    }
    uint64_t offsets = gc_state_variable(gc, layout->variable_heap_offsets);
    uint32_t offset = memory_u32(memory, offsets + layout->heap_finalizer_queue * sizeof(uint32_t));
    uint64_t heaps = memory_pointer(memory, gc_state_variable(gc, layout->variable_heaps));
    uint32_t count = memory_u32(memory, gc_state_variable(gc, layout->variable_heap_count));
    for (uint32_t i = 0; i < MIN(count, MOST_HEAPS); i++)
        add_finalizer_queue(reader,
                            member_pointer(memory, memory_pointer_at(memory, heaps, i), offset));
}

static bool is_untouched(struct memory *memory, uint64_t page)
{
    static const uint8_t zeros[STACK_PAGE];
    uint8_t bytes[STACK_PAGE];
    memory_read(memory, page, bytes, sizeof bytes);
    return memcmp(bytes, zeros, sizeof bytes) == 0;
}

/* A thread that has left managed code has noted where. Of one that runs it, all counts that it has
 * ever used. */
static struct address_range stack_in_use(struct reader *reader, struct managed_threads *threads,
                                         uint64_t thread)
{
    const struct thread_layout *layout = &threads->layout;
    uint64_t base = member_pointer(reader->memory, thread, layout->stack_base);
    struct address_range whole = {base - MIN(base, LONGEST_STACK), base};
    whole.start = MAX(whole.start, member_pointer(reader->memory, thread, layout->stack_limit));
    uint64_t frame = member_pointer(reader->memory, thread, layout->frame);
    if (!managed_thread_cooperative(threads, thread))
        return range_holds(whole, frame) ? (struct address_range){frame - FRAME_MARGIN, base}
                                         : (struct address_range){0};
    uint64_t start = base;
    while (start > whole.start &&
           (start == base || !is_untouched(reader->memory, start - STACK_PAGE)))
        start -= MIN(start, STACK_PAGE);
    return (struct address_range){start, base};
}

static int by_kind(const void *left, const void *right)
{
    const struct root *a = left, *b = right;
    return a->kind != b->kind ? ORDER(a->kind, b->kind) : ORDER(a->slot, b->slot);
}

void roots_read(struct roots *roots, const struct gc_state *gc, struct managed_threads *threads)
{
    enum { PAGES = 64 };
    AUTO(cached_memory_deinit) struct cached_memory pages;
    cached_memory_init(&pages, gc->clr->memory, PAGES);
    struct reader reader = {
        roots,        gc, &gc->clr->layout.gc, &pages.memory, memory_pointer_size(&pages.memory),
        MOST_SEGMENTS};
    ARRAY_CLEAR(roots->all);
    ARRAY_CLEAR(roots->dependents);
    add_statics(&reader, true);
    add_statics(&reader, false);
    size_t statics = arrlenu(roots->all);
    add_handles(&reader);
    add_finalizer_queues(&reader);
    managed_threads_list(threads);
    ARRAY_EACH (thread, threads->all) {
        uint64_t data = member_pointer(reader.memory, thread->address, threads->layout.local_data);
        uint64_t slot = data + threads->layout.local_objects;
        if (data)
            add(&reader,
                (struct root){memory_pointer(reader.memory, slot), slot, ROOT_THREAD_STATIC, 0});
        add_range(&reader, stack_in_use(&reader, threads, thread->address), ROOT_STACK,
                  (uint32_t)thread->tid);
    }
    if (roots->all)
        qsort(roots->all + statics, arrlenu(roots->all) - statics, sizeof *roots->all, by_kind);
}

void roots_deinit(struct roots *roots)
{
    arrfree(roots->statics);
    arrfree(roots->all);
    arrfree(roots->dependents);
}
