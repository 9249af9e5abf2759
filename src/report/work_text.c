#include "report/work_text.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/work_kinds.h"

enum { FEWEST_SAMPLES = 20, NOTABLE_JIT_PERCENT = 10 };

struct compiled_time {
    uint32_t key; /* frame */
    uint64_t value;
};

struct split {
    uint64_t samples[WORK_KIND_COUNT], total;
    uint64_t background_jit;
    struct compiled_time *compiled; /* a hash map */
};

/* All that one of the runtime's own threads does is of one kind. */
static enum work_kind background_work(const char *thread, enum work_kind otherwise)
{
    if (strcmp(thread, ".NET Server GC") == 0 || strcmp(thread, ".NET BGC") == 0)
        return WORK_GC;
    return text_starts_with(thread, ".NET Tiered") ? WORK_JIT : otherwise;
}

static void add_thread(struct split *split, const struct capture *capture,
                       const struct capture_thread *thread)
{
    const char *name = tables_string(&capture->tables, thread->info.name);
    ARRAY_EACH (sample, thread->samples) {
        if (sample->state != STATE_RUNNING)
            continue;
        struct work work = work_of_stack(&capture->tables, sample->stack);
        if (work.is_in_background)
            work.kind = background_work(name, work.kind);
        split->samples[work.kind] += sample->count;
        split->total += sample->count;
        if (work.kind == WORK_JIT && work.is_in_background)
            split->background_jit += sample->count;
        if (!work.compiled || work.is_in_background)
            continue;
        uint64_t samples = hmget(split->compiled, work.compiled) + sample->count;
        hmput(split->compiled, work.compiled, samples);
    }
}

static int by_time(const void *left, const void *right)
{
    const struct compiled_time *a = left, *b = right;
    return a->value != b->value ? ORDER(b->value, a->value) : ORDER(a->key, b->key);
}

static void print_compiled(const struct split *split, const struct capture *capture, size_t rows,
                           FILE *out)
{
    uint64_t interval = capture->info.interval_ns;
    AUTO(array_release) struct compiled_time *methods = NULL;
    for (size_t i = 0; i < hmlenu(split->compiled); i++)
        arrput(methods, split->compiled[i]);
    ARRAY_SORT(methods, by_time);
    fprintf(out, "  Threads waited %s for the JIT.",
            duration_format((split->samples[WORK_JIT] - split->background_jit) * interval).text);
    if (methods)
        fprintf(out, " It was seen in %zu method%s, longest in:", arrlenu(methods),
                arrlenu(methods) == 1 ? "" : "s");
    fputc('\n', out);
    for (size_t i = 0; i < MIN(arrlenu(methods), rows); i++) {
        AUTO(heap_release) char *name = work_compiled_name(&capture->tables, methods[i].key);
        text_print(out, "  %7s  %s\n", duration_format(methods[i].value * interval).text, name);
    }
}

static int by_share(const void *left, const void *right, void *samples)
{
    enum work_kind a = *(const enum work_kind *)left, b = *(const enum work_kind *)right;
    const uint64_t *of = samples;
    return of[a] != of[b] ? ORDER(of[b], of[a]) : ORDER(a, b);
}

static void print_shares(const struct split *split, const enum work_kind *kinds, FILE *out)
{
    double percent = 100.0 / (double)split->total;
    for (size_t i = 0; i < WORK_KIND_COUNT && split->samples[kinds[i]] * 200 > split->total; i++) {
        fprintf(out, "%s%s %.0f%%", i ? ", " : "\nCPU time: ", work_kind_name(kinds[i]),
                (double)split->samples[kinds[i]] * percent);
        if (kinds[i] == WORK_JIT && split->background_jit * 200 > split->total)
            fprintf(out, " (%.0f%% in the background)", (double)split->background_jit * percent);
    }
    fputc('\n', out);
}

void work_print_split(const struct capture *capture, size_t rows, FILE *out)
{
    struct split split = {0};
    ARRAY_EACH (thread, capture->threads)
        add_thread(&split, capture, thread);
    enum work_kind kinds[WORK_KIND_COUNT];
    for (enum work_kind kind = 0; kind < WORK_KIND_COUNT; kind++)
        kinds[kind] = kind;
    qsort_r(kinds, WORK_KIND_COUNT, sizeof *kinds, by_share, split.samples);
    if (split.total >= FEWEST_SAMPLES)
        print_shares(&split, kinds, out);
    uint64_t awaited_jit = split.samples[WORK_JIT] - split.background_jit;
    if (split.total >= FEWEST_SAMPLES && awaited_jit * 100 > split.total * NOTABLE_JIT_PERCENT)
        print_compiled(&split, capture, rows, out);
    hmfree(split.compiled);
}
