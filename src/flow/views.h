/* The ways in which `flow` shows and keeps calls. */
#pragma once
#include <stdio.h>

#include "base/error.h"
#include "capture/call.h"
#include "os/output.h"

struct flow_view {
    struct call_sink calls;
    /* Gets RECORD_CAPTURE first, then RECORD_PROCESS and RECORD_THREAD before their calls,
     * RECORD_LOST, RECORD_NOTE, and last RECORD_END. May be NULL. */
    void (*put)(struct flow_view *self, const struct record *record);
    /* Called every few milliseconds; `now_ns` counts from the run's start. False ends the run: with
     * `err` set if that is a failure, such as a full disk, and untouched if the user asked. May be
     * NULL. */
    bool (*tick)(struct flow_view *self, uint64_t now_ns, struct error *err);
    /* Writes what is left, and frees the view. */
    bool (*finish)(struct flow_view *self, struct error *err);
};

/* Trees on stdout. With `keys`, and on a terminal, keys pause, resume and clear. */
struct flow_view *tree_view_create(const struct tables *tables, bool has_values, bool keys);

/* A table on stdout, at the end. */
struct flow_view *summary_view_create(const struct tables *tables);

/* One object a line on stdout: for each call or, with `summary`, at the end for each method. */
struct flow_view *json_view_create(const struct tables *tables, bool summary);

/* Set the first, and zero the rest. */
struct capture_limit {
    uint64_t max_disk;
    enum growth growth; /* unless that is allowed, the capture takes no more calls */
    struct error refusal;
    uint64_t calls_left_out;
};

/* A capture. `limit` must outlive it. NULL if the file cannot be written. */
struct flow_view *capture_view_create(const struct tables *tables, const char *path,
                                      struct capture_limit *limit, struct error *err);

/* Shows nothing, but keeps each process's latest calls for last_calls_print. */
struct flow_view *last_calls_create(const struct tables *tables, bool has_values);

/* The calls that ended last in a process that is gone, and those that it left unfinished. With no
 * `out`, it only forgets them. */
void last_calls_print(struct flow_view *view, uint32_t pid, FILE *out);

/* Passes all on to a growing array of views, which it takes. */
struct flow_view *all_views_create(struct flow_view **views);
