/* A whole capture in memory, as analysis, reports and exports read it. Fill it through `sink`,
 * then call capture_finish. All arrays are growing arrays. */
#pragma once
#include "capture/lens_reader.h"

struct capture_thread {
    struct thread_info info;
    struct sample *samples; /* in time order; count is never 0, state and wait are in range */
    uint64_t sample_count;  /* the sum of their counts */
    uint64_t cpu_ns;
    struct allocation *allocations; /* in time order; bytes is never 0 */
};

struct capture {
    struct sink sink;
    struct tables tables;
    struct capture_info info; /* interval_ns is never 0 */
    uint64_t duration_ns;     /* every record ends by then */
    uint64_t allocated_bytes; /* of all threads */
    struct process_info *processes;
    struct capture_thread *threads; /* by pid, then tid; each has its process */
    struct counter *counters;       /* these and the following: in time order */
    struct gc_pause *gc_pauses;
    struct finding *findings; /* the last word on each */
    struct loss *losses;
    struct note *notes;
    struct exception *exceptions, *rethrows;
    struct request *requests; /* this and the next two: the last word on each */
    struct outgoing_call *outgoing[OUTGOING_KINDS];
    struct event *events;
    struct log_message *logs;
    struct note *marks;
    struct firing *triggers;
    struct request_await *awaits;
    struct heap_summary *heaps; /* in the order of the file */
    struct call_record *calls;  /* a value that one lacks is NULL */
    char **value_blocks;
    struct note end;
    struct damage damage;

    struct interner thread_ids, process_ids, finding_ids; /* indexes while it is being filled */
};

void capture_init(struct capture *capture);
void capture_finish(struct capture *capture);
void capture_deinit(struct capture *capture);

/* NULL if there is none. */
const struct capture_thread *capture_thread(const struct capture *capture, uint32_t pid,
                                            uint32_t tid);

/* Whether `heap -o` wrote it, so that it has nothing else. */
static inline bool capture_is_of_heap(const struct capture *capture)
{
    return capture->heaps && !capture->threads && !capture->duration_ns;
}

/* Wall mode counts every sample; CPU mode counts those of running threads. Allocation mode counts
 * no sample, but the bytes of the allocations, and heap mode those of the summaries of heaps. */
enum time_mode { MODE_WALL, MODE_CPU, MODE_ALLOC, MODE_HEAP };

/* "wall", "cpu", "alloc" or "heap". */
const char *time_mode_name(enum time_mode mode);

static inline uint32_t sample_weight(const struct sample *sample, enum time_mode mode)
{
    bool is_running = sample->state == STATE_RUNNING;
    return mode == MODE_WALL || (mode == MODE_CPU && is_running) ? sample->count : 0;
}

/* A growing array, or NULL if the mode does not count them. */
static inline const struct allocation *counted_allocations(const struct capture_thread *thread,
                                                           enum time_mode mode)
{
    return mode == MODE_ALLOC ? thread->allocations : NULL;
}

/* The chain of the request that fired a trigger; NULL if there is none. */
const struct request_await *capture_await(const struct capture *capture,
                                          const struct firing *firing);
