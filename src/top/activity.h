/* A sink that keeps what one process did in the last few seconds. It has tables of its own, so it
 * stays whole when its source's are emptied or gone. All arrays are growing arrays. */
#pragma once
#include "base/units.h"
#include "capture/record.h"
#include "capture/tables.h"

#define ACTIVITY_SPAN (3 * SECOND)

struct active_thread {
    uint32_t key; /* its tid */
    char name[128];
    uint32_t state, wait, stack; /* as last sampled */
    uint64_t seen_until;
    uint64_t cpu_ns; /* within the span */
};

struct activity {
    struct sink sink;
    struct tables tables;
    const struct tables *source;
    uint32_t *frame_ids, *stack_ids; /* ours, by the source's; 0 until it is copied */
    size_t compact_at;
    uint64_t interval_ns;

    struct process_info process;
    uint64_t start, end; /* the span that the samples cover */
    struct sample *samples;
    struct gc_pause *gc_pauses;
    struct active_thread *threads; /* a hash map by tid */
    struct finding *findings;      /* those sent since activity_begin, the gravest first */
    uint32_t *notes;               /* strings: the latest few */
    double rss_bytes;              /* 0 until it is known */
    uint64_t lost;
};

/* `activity` must not move afterwards. */
void activity_init(struct activity *activity, const struct tables *source, uint64_t interval_ns);
void activity_deinit(struct activity *activity);

/* Call these before and after each flush of the source. The second drops what is too old. */
void activity_begin(struct activity *activity);
void activity_settle(struct activity *activity);

/* The source's tables have been emptied. */
void activity_forget_source(struct activity *activity);

/* Whether the thread has had no samples for a while, although others have. */
bool activity_lost_sight_of(const struct activity *activity, const struct active_thread *thread);

/* A part of the span, in percent. */
double activity_percent(const struct activity *activity, uint64_t ns);
uint64_t activity_gc_ns(const struct activity *activity);

/* Time in a method itself, with the native code that it calls; and with all that it calls. */
struct hot_method {
    uint32_t name; /* string */
    bool application;
    uint64_t self_ns, total_ns;
};

/* The methods that used the CPU; or, given a `tid`, all that this thread spent time in. */
struct hot_method *activity_methods(const struct activity *activity, uint32_t tid);
