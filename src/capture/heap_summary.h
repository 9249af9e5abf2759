/* What a heap holds, by type, and what holds it. It has no object's contents. The three structs are
 * also records, which belong together by their time and pid. */
#pragma once
#include <stdint.h>

#include "capture/tables.h"

enum heap_flag {
    HEAP_HAS_ROOTS = 1,  /* the `live_` figures are known */
    HEAP_HAS_GROWTH = 2, /* so are the `earlier_` ones; without roots, they are of old objects */
    HEAP_IS_BLURRED = 4, /* GCs kept moving it, so objects may be missed or doubled */
};

struct heap_totals {
    uint64_t time_ns;
    uint64_t rss_bytes, native_bytes; /* resident; 0 for a dump */
    uint64_t managed_bytes;           /* resident; for a dump, in use */
    uint64_t generation_bytes[5];     /* of objects in 0, 1, 2, the large and the pinned heap */
    uint64_t free_bytes, skipped_bytes;
    uint64_t object_count;
    uint64_t live_bytes;
    uint64_t growth_ns; /* since the earlier look */
    uint64_t earlier_live_bytes, earlier_native_bytes;
    uint32_t pid;
    uint32_t flags; /* enum heap_flag */
};

struct heap_type_totals {
    uint64_t time_ns;
    uint64_t count, bytes; /* with dead objects that are not yet collected */
    uint64_t live_count, live_bytes;
    uint64_t retained_bytes; /* what would be freed with all of its objects; 0 if not known */
    uint64_t earlier_count, earlier_bytes; /* as the `live_` figures were */
    uint32_t pid;
    uint32_t name; /* string */
};

/* Objects of one type that are held in the same way. */
struct heap_path {
    uint64_t time_ns;
    uint64_t count, bytes, earlier_count;
    uint32_t pid;
    uint32_t
        steps; /* stack: its leaf is named as the type is, and its outermost frame as the root */
};

/* The arrays are growing arrays. */
struct heap_summary {
    struct heap_totals totals;
    struct heap_type_totals *types; /* by growth if that is known, or else by bytes */
    struct heap_path *paths;        /* those of one type are together, the most telling first */
};

void heap_summary_deinit(struct heap_summary *summary);

static inline int64_t heap_type_growth(const struct heap_type_totals *type)
{
    return (int64_t)(type->live_bytes - type->earlier_bytes);
}

/* Orders the types as `struct heap_summary` says. */
void heap_summary_sort(struct heap_summary *summary);

/* The string of the type that a path leads to. */
static inline uint32_t heap_path_type(const struct tables *tables, const struct heap_path *path)
{
    return tables_frame(tables, tables_stack(tables, path->steps).frame).name;
}
