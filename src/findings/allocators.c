#include "findings/allocators.h"

#include "base/alloc.h"
#include "base/text.h"

enum { MOST_ALLOCATORS = 4096, MOST_TOLD = 3, LEAST_PERCENT_TOLD = 5 };

/* Less comes from too few samples to rank. */
enum { LEAST_BYTES = FEWEST_STACKS * BYTES_BETWEEN_ALLOCATION_SAMPLES };

void allocators_clear(struct allocators *allocators)
{
    interner_deinit(&allocators->ids);
    arrfree(allocators->all);
    *allocators = (struct allocators){0};
}

void allocators_update(struct allocators *allocators, const struct view *view)
{
    allocators->ids.key_size = 3 * sizeof(uint32_t);
    ARRAY_EACH (allocation, view->allocations) {
        uint32_t place = telling_frame(view->tables, allocation->stack);
        uint32_t is_large = allocation->heap == ALLOCATED_LARGE;
        allocators->bytes += allocation->bytes;
        allocators->large_bytes += is_large ? allocation->bytes : 0;
        const uint32_t key[] = {allocation->type, place, is_large};
        if (arrlenu(allocators->all) == MOST_ALLOCATORS &&
            interner_find(&allocators->ids, key) == INTERNER_ABSENT)
            continue;
        uint32_t id = interner_add(&allocators->ids, key);
        if (id == arrlenu(allocators->all))
            arrput(allocators->all,
                   ((struct allocator){allocation->type, place, .is_large = is_large}));
        allocators->all[id].tid = allocation->tid;
        allocators->all[id].bytes += allocation->bytes;
    }
}

static int by_bytes(const void *left, const void *right)
{
    return ORDER(((const struct allocator *)right)->bytes, ((const struct allocator *)left)->bytes);
}

static void append_allocator(char **text, const struct tables *tables,
                             const struct allocator *allocator)
{
    append_escaped(text, tables_string(tables, allocator->type));
    if (allocator->place) {
        text_append(text, ", in ");
        append_place(text, tables, allocator->place);
    }
    text_append(text, "\n");
}

bool allocators_explain(const struct allocators *allocators, const struct tables *tables,
                        bool large_only, struct verdict *verdict)
{
    AUTO(array_release) struct allocator *ranked = NULL;
    ARRAY_EACH (allocator, allocators->all)
        if (allocator->is_large || !large_only)
            arrput(ranked, *allocator);
    uint64_t total = large_only ? allocators->large_bytes : allocators->bytes;
    if (!ranked || total < LEAST_BYTES)
        return false;
    ARRAY_SORT(ranked, by_bytes);
    for (size_t i = 0; i < MIN(arrlenu(ranked), MOST_TOLD); i++) {
        if (i && !is_share_at_least(ranked[i].bytes, total, LEAST_PERCENT_TOLD))
            break;
        text_append(&verdict->evidence, "%.0f%% of the %s are ", percent_of(ranked[i].bytes, total),
                    large_only ? "bytes of large objects" : "allocated bytes");
        append_allocator(&verdict->evidence, tables, &ranked[i]);
        if (ranked[i].tid && !has_thread(verdict->threads, ranked[i].tid))
            arrput(verdict->threads, ranked[i].tid);
    }
    if (!ranked->place)
        return false;
    text_append(&verdict->method, "%s", tables_frame_name(tables, ranked->place));
    return true;
}
