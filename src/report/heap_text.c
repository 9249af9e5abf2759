#include "report/heap_text.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

enum { TYPES_EXPLAINED = 5, PATHS_SHOWN = 3 };

/* Less is what any process gains by compiling code and starting threads. */
#define NOTABLE_GROWTH MEGABYTE

static struct short_text signed_size(int64_t bytes)
{
    struct short_text text;
    uint64_t size = bytes < 0 ? 0 - (uint64_t)bytes : (uint64_t)bytes;
    snprintf(text.text, sizeof text.text, "%c%.30s", bytes < 0 ? '-' : '+', size_format(size).text);
    return text;
}

static void print_totals(const struct heap_totals *totals, FILE *out)
{
    static const char *const generations[] = {"generation 0", "generation 1", "generation 2",
                                              "large", "pinned"};
    if (totals->rss_bytes) {
        uint64_t rest = totals->rss_bytes -
                        MIN(totals->rss_bytes, totals->managed_bytes + totals->native_bytes);
        fprintf(out, "Memory:  %s resident: %s managed, %s native, %s of code and mapped files\n",
                size_format(totals->rss_bytes).text, size_format(totals->managed_bytes).text,
                size_format(totals->native_bytes).text, size_format(rest).text);
    }
    uint64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(generations); i++)
        bytes += totals->generation_bytes[i];
    fprintf(out, "Objects: %" PRIu64 " in %s", totals->object_count, size_format(bytes).text);
    if (totals->flags & HEAP_HAS_ROOTS)
        fprintf(out, ", of which %s is live", size_format(totals->live_bytes).text);
    fprintf(out, "; %s is free between them\n        ", size_format(totals->free_bytes).text);
    for (size_t i = 0; i < COUNT_OF(generations); i++)
        fprintf(out, "%s %s: %s", i ? "," : "", generations[i],
                size_format(totals->generation_bytes[i]).text);
    fputc('\n', out);
}

static void print_growth(const struct heap_totals *totals, FILE *out)
{
    int64_t live = (int64_t)(totals->live_bytes - totals->earlier_live_bytes);
    int64_t native = (int64_t)(totals->native_bytes - totals->earlier_native_bytes);
    fprintf(out, "Growth:  in %s, %s objects %s, native memory %s\n",
            duration_format(totals->growth_ns).text,
            totals->flags & HEAP_HAS_ROOTS ? "live" : "old", signed_size(live).text,
            signed_size(native).text);
    if (native > (int64_t)NOTABLE_GROWTH && native / 2 > live)
        fputs("         What grows most is native memory, which no type below accounts for: "
              "allocations of\n"
              "         native code or of Marshal and NativeMemory, threads, or newly compiled "
              "code.\n",
              out);
}

static void print_types(const struct heap_summary *summary, const struct tables *tables,
                        size_t count, FILE *out)
{
    bool has_roots = summary->totals.flags & HEAP_HAS_ROOTS,
         has_growth = summary->totals.flags & HEAP_HAS_GROWTH;
    fprintf(out, "\n%s%10s %9s%s  TYPE\n", has_growth ? "    GROWTH   OBJECTS " : "", "COUNT",
            "BYTES", has_roots ? "      LIVE  RETAINED" : "");
    for (const struct heap_type_totals *type = summary->types; type < summary->types + count;
         type++) {
        if (has_growth)
            fprintf(out, "%10s %+9" PRId64 " ", signed_size(heap_type_growth(type)).text,
                    (int64_t)(type->live_count - type->earlier_count));
        fprintf(out, "%10" PRIu64 " %9s", type->count, size_format(type->bytes).text);
        if (has_roots)
            fprintf(out, " %9s %9s", size_format(type->live_bytes).text,
                    type->retained_bytes || !type->live_bytes
                        ? size_format(type->retained_bytes).text
                        : "");
        text_print(out, "  %s\n", tables_string(tables, type->name));
    }
}

static void print_path(const struct heap_path *path, bool has_growth, const struct tables *tables,
                       FILE *out)
{
    AUTO(array_release) uint32_t *steps = NULL;
    tables_stack_frames(tables, path->steps, &steps);
    if (has_growth)
        fprintf(out, "%+10" PRId64 "  ", (int64_t)(path->count - path->earlier_count));
    else
        fprintf(out, "%10" PRIu64 "  ", path->count);
    for (size_t i = arrlenu(steps); i-- > 0;)
        text_print(out, "%s%s", tables_frame_name(tables, steps[i]), i ? " -> " : "");
    fputc('\n', out);
}

/* Paths that hold, or have gained, a twentieth of what the type has. */
static bool print_paths(const struct heap_summary *summary, const struct heap_type_totals *type,
                        const struct tables *tables, FILE *out)
{
    bool has_growth = summary->totals.flags & HEAP_HAS_GROWTH;
    size_t shown = 0;
    ARRAY_EACH (path, summary->paths) {
        if (heap_path_type(tables, path) != type->name || shown == PATHS_SHOWN)
            continue;
        bool is_minor = has_growth
                            ? path->count <= path->earlier_count ||
                                  (path->count - path->earlier_count) * 20 + type->earlier_count <
                                      type->live_count
                            : shown && path->bytes < type->live_bytes / 20;
        if (is_minor)
            continue;
        if (!shown++)
            text_print(out, "What holds %s:\n", tables_string(tables, type->name));
        print_path(path, has_growth, tables, out);
    }
    return shown;
}

void heap_print(const struct heap_summary *summary, const struct tables *tables, size_t top,
                FILE *out)
{
    uint32_t flags = summary->totals.flags;
    size_t count = MIN(top, arrlenu(summary->types));
    print_totals(&summary->totals, out);
    if (flags & HEAP_HAS_GROWTH)
        print_growth(&summary->totals, out);
    if (!count) {
        fputs("\nNo type matches.\n", out);
        return;
    }
    print_types(summary, tables, count, out);
    fprintf(out, "\nCOUNT and BYTES include dead objects that no GC has collected yet%s\n",
            flags & HEAP_HAS_ROOTS ? ". RETAINED would be freed with the type."
                                   : "; --roots tells the live ones.");
    if (arrlenu(summary->paths))
        fputc('\n', out);
    for (size_t i = 0, explained = 0; i < count && explained < TYPES_EXPLAINED; i++)
        if (!(flags & HEAP_HAS_GROWTH) || heap_type_growth(&summary->types[i]) > 0)
            explained += print_paths(summary, &summary->types[i], tables, out);
}

struct change {
    const char *name;
    int64_t bytes, count;
};

static int by_size_of_change(const void *left, const void *right)
{
    int64_t a = ((const struct change *)left)->bytes, b = ((const struct change *)right)->bytes;
    return ORDER(b < 0 ? 0 - (uint64_t)b : (uint64_t)b, a < 0 ? 0 - (uint64_t)a : (uint64_t)a);
}

static void add_changes(struct change **changes, struct interner *names,
                        const struct heap_summary *summary, const struct tables *tables,
                        bool is_live, uint64_t sign)
{
    ARRAY_EACH (type, summary->types) {
        const char *name = tables_string(tables, type->name);
        uint32_t id = interner_add(names, name);
        if (id == arrlenu(*changes))
            arrput(*changes, (struct change){.name = name});
        struct change *change = &(*changes)[id];
        change->bytes =
            (int64_t)((uint64_t)change->bytes + sign * (is_live ? type->live_bytes : type->bytes));
        change->count =
            (int64_t)((uint64_t)change->count + sign * (is_live ? type->live_count : type->count));
    }
}

void heap_print_comparison(const struct heap_summary *summary, const struct tables *tables,
                           const struct heap_summary *baseline,
                           const struct tables *baseline_tables, size_t top, FILE *out)
{
    bool is_live = summary->totals.flags & baseline->totals.flags & HEAP_HAS_ROOTS;
    AUTO(interner_deinit) struct interner names = {0};
    AUTO(array_release) struct change *changes = NULL;
    add_changes(&changes, &names, summary, tables, is_live, 1);
    add_changes(&changes, &names, baseline, baseline_tables, is_live, UINT64_MAX);
    ARRAY_SORT(changes, by_size_of_change);
    fprintf(out, "\nThe heap beside the baseline's: %s\n    GROWTH   OBJECTS  TYPE\n",
            is_live ? "live objects" : "all objects, dead ones too");
    for (size_t i = 0; i < MIN(top, arrlenu(changes)) && changes[i].bytes; i++)
        text_print(out, "%10s %+9" PRId64 "  %s\n", signed_size(changes[i].bytes).text,
                   changes[i].count, changes[i].name);
}
