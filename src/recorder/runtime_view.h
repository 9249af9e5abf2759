/* A view whose details come from a runtime's memory. Its owner fills in the threads. */
#pragma once
#include "findings/view.h"
#include "os/hung_windows.h"
#include "recorder/cpu_supply.h"
#include "sampler/sampler.h"

struct runtime_view {
    struct view view;
    struct walker *walker;
    struct sampler *sampler;  /* NULL for a dump */
    uint32_t gc_suspender;    /* as managed_threads_suspender gives it */
    bool has_listed_threads;  /* in this look */
    struct lock last_monitor; /* likewise; a thousand threads may wait for the same */
    /* The threads' names, end to end: a look is read until the next, and they may change or end. */
    char *names;
    struct cpu_supply supply;
    struct hung_window *hung_windows; /* a growing array, as last listed */
    uint64_t next_window_listing;

    uint32_t overwritten_files_told;
    unsigned dac_failures_told;
    bool has_told_of_thread_list, has_told_of_refusal;
};

void runtime_view_init(struct runtime_view *view, struct walker *walker);
void runtime_view_deinit(struct runtime_view *view);

/* Starts a look, with no threads. */
void runtime_view_begin(struct runtime_view *view, uint32_t gc_suspender);

/* Takes a whole look through a sampler, whose walker is the view's. */
void runtime_view_take(struct runtime_view *view, struct sampler *sampler);

/* For the next look. Its user clears them after each. */
void runtime_view_add_throw(struct runtime_view *view, const struct exception *exception);
void runtime_view_add_allocation(struct runtime_view *view, const struct allocation *allocation);
void runtime_view_clear_events(struct runtime_view *view);

/* Sends a note of each thing that keeps findings or names from being read, once. */
void runtime_view_tell_obstacles(struct runtime_view *view, uint64_t time_ns, struct sink *sink);
