/* Makes GC records, and the heap's size, of the runtime's events. */
#pragma once
#include "events/event_output.h"

struct gc_step {
    uint64_t time_ns;
    uint32_t id, number, generation, reason;
    bool background;
};

/* Zero it to start. */
struct gc_events {
    struct gc_step *steps;     /* not yet in order: several threads take part in one GC */
    struct gc_step background; /* the start of the latest background GC */
    struct gc_step cause;      /* the start of the GC that has the runtime paused, or zeros */
    bool paused, announced;
    uint64_t paused_at, next_size_ns;
    uint64_t reported;
};

void gc_events_deinit(struct gc_events *gcs);

/* Takes any event of the runtime. */
void gc_events_add(struct gc_events *gcs, struct event_output *output,
                   const struct nettrace_event *event);

/* Sends the pauses that ended by `ordered_ns`, before which no more events will come. One that has
 * lasted long at `known_ns` is sent as unfinished: once, or `again`. */
void gc_events_settle(struct gc_events *gcs, struct event_output *output, uint64_t ordered_ns,
                      uint64_t known_ns, bool again);

/* After events were lost: the end of the current pause may never come. */
void gc_events_forget_pause(struct gc_events *gcs);
