/* Looks at the heap of a process or a dump, once or twice, and sums it up. */
#pragma once
#include "capture/tables.h"
#include "memory/census.h"
#include "util/pattern.h"

struct survey_options {
    bool wants_roots;
    size_t top;                       /* how many types get their retained size and their paths */
    struct pattern *type_pattern;     /* keeps the types that match; NULL for all */
    struct census_progress *progress; /* or NULL */
};

/* What a first look leaves for the second. Zero it to start. */
struct survey_baseline {
    uint64_t time;
    struct heap_totals totals;
    struct named_count *types; /* hash maps */
    struct hold_count *holds;
};

void survey_baseline_deinit(struct survey_baseline *baseline);

/* Pass the same tables to both. */
bool survey_begin(struct clr *clr, const struct survey_options *options, struct tables *tables,
                  struct survey_baseline *baseline, struct error *err);

/* `baseline` may be NULL. Heap texts that the reader should know are appended to `*notes`. */
bool survey_take(struct clr *clr, const struct survey_options *options,
                 struct survey_baseline *baseline, struct tables *tables,
                 struct heap_summary *summary, char ***notes, struct error *err);
