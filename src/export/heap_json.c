#include "export/heap_json.h"

#include "base/alloc.h"

static void set_number(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, json_integer((json_int_t)value));
}

static json_t *memory_to_json(const struct heap_totals *totals)
{
    static const char *const generations[] = {"gen0_bytes", "gen1_bytes", "gen2_bytes",
                                              "large_bytes", "pinned_bytes"};
    json_t *memory = json_object();
    if (totals->rss_bytes) {
        set_number(memory, "rss_bytes", totals->rss_bytes);
        set_number(memory, "native_bytes", totals->native_bytes);
    }
    set_number(memory, "managed_bytes", totals->managed_bytes);
    for (size_t i = 0; i < COUNT_OF(generations); i++)
        set_number(memory, generations[i], totals->generation_bytes[i]);
    set_number(memory, "free_bytes", totals->free_bytes);
    set_number(memory, "objects", totals->object_count);
    if (totals->flags & HEAP_HAS_ROOTS)
        set_number(memory, "live_bytes", totals->live_bytes);
    if (totals->flags & HEAP_HAS_GROWTH) {
        set_number(memory, "growth_ns", totals->growth_ns);
        set_number(memory, "managed_growth_bytes", totals->live_bytes - totals->earlier_live_bytes);
        set_number(memory, "native_growth_bytes",
                   totals->native_bytes - totals->earlier_native_bytes);
    }
    return memory;
}

static json_t *path_to_json(const struct tables *tables, const struct heap_path *path,
                            bool has_growth)
{
    AUTO(array_release) uint32_t *frames = NULL;
    tables_stack_frames(tables, path->steps, &frames);
    json_t *steps = json_array();
    for (size_t i = arrlenu(frames); i-- > 0;)
        json_array_append_new(steps, json_string(tables_frame_name(tables, frames[i])));
    json_t *fields = json_pack("{sI sI so}", "count", (json_int_t)path->count, "bytes",
                               (json_int_t)path->bytes, "path", steps);
    if (has_growth)
        set_number(fields, "growth_count", path->count - path->earlier_count);
    return fields;
}

struct type_paths {
    uint32_t key;
    json_t *value;
};

json_t *heap_to_json(const struct heap_summary *summary, const struct tables *tables, size_t top)
{
    bool has_roots = summary->totals.flags & HEAP_HAS_ROOTS,
         has_growth = summary->totals.flags & HEAP_HAS_GROWTH;
    json_t *types = json_array();
    struct type_paths *lists = NULL;
    for (size_t i = 0; i < MIN(top, arrlenu(summary->types)); i++) {
        const struct heap_type_totals *type = &summary->types[i];
        json_t *fields = json_pack("{ss sI sI}", "name", tables_string(tables, type->name), "count",
                                   (json_int_t)type->count, "bytes", (json_int_t)type->bytes);
        if (has_roots) {
            set_number(fields, "live_count", type->live_count);
            set_number(fields, "live_bytes", type->live_bytes);
        }
        if (has_growth) {
            set_number(fields, "growth_count", type->live_count - type->earlier_count);
            set_number(fields, "growth_bytes", type->live_bytes - type->earlier_bytes);
        }
        if (has_roots && (type->retained_bytes || !type->live_bytes)) {
            json_t *paths = json_array();
            set_number(fields, "retained_bytes", type->retained_bytes);
            json_object_set_new(fields, "roots", paths);
            hmput(lists, type->name, paths);
        }
        json_array_append_new(types, fields);
    }
    ARRAY_EACH (path, summary->paths) {
        json_t *paths = hmget(lists, heap_path_type(tables, path));
        if (paths)
            json_array_append_new(paths, path_to_json(tables, path, has_growth));
    }
    hmfree(lists);
    return json_pack("{sI so so}", "skipped_bytes", (json_int_t)summary->totals.skipped_bytes,
                     "memory", memory_to_json(&summary->totals), "types", types);
}
