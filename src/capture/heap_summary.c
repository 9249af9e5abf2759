#include "capture/heap_summary.h"

#include "base/alloc.h"

void heap_summary_deinit(struct heap_summary *summary)
{
    arrfree(summary->types);
    arrfree(summary->paths);
}

static int by_bytes(const void *left, const void *right)
{
    const struct heap_type_totals *a = left, *b = right;
    return a->bytes != b->bytes ? ORDER(b->bytes, a->bytes) : ORDER(a->name, b->name);
}

static int by_growth(const void *left, const void *right)
{
    int64_t a = heap_type_growth(left), b = heap_type_growth(right);
    return a != b ? ORDER(b, a) : by_bytes(left, right);
}

void heap_summary_sort(struct heap_summary *summary)
{
    ARRAY_SORT(summary->types, summary->totals.flags & HEAP_HAS_GROWTH ? by_growth : by_bytes);
}
