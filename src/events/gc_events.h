/* Makes GC records, and the heap's size, of the runtime's events. */
#pragma once
#include "events/event_output.h"

struct gc_step {
    uint64_t time_ns;
    uint32_t id, tid, number, generation, reason;
    bool background;
};

/* A suspension that a thread has asked for. `cause` is a GC's start, or zeros if it is for none. */
struct suspension {
    struct gc_step begin, cause;
    bool changes_heap_count, announced;
};

/* Zero it to start. */
struct gc_events {
    struct gc_step *steps;   /* not yet in order: several threads take part in one GC */
    struct gc_step *waiting; /* each thread's request to suspend, until that has been done */
    struct suspension current, ending;
    uint32_t restarter;        /* the thread that is ending `ending` */
    struct gc_step background; /* the start of the background GC that runs, or zeros */
    struct gc_step latest;     /* the start of the GC that last had a pause */
    uint32_t collector;        /* the thread that last suspended the others to start a GC */
    uint64_t resumed_ns, next_size_ns;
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
