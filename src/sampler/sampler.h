/* Samples every thread of one process.
 *
 * Threads that ran lately are hot, and are polled in every interval. The others are cold, and are
 * not polled. The process's CPU time is the exact sum of its threads' times, so if it exceeds what
 * the polled threads explain, a cold or a new thread has run. Only then are the cold ones searched,
 * and the search ends as soon as the sum is explained. What no live thread explains was used by
 * threads that have ended, and goes to `brief`.
 *
 * A thread that blocks and wakes many times in an interval is called restless. It is polled in
 * every fourth interval, or every eighth while the polls find nothing new, since any one of its
 * waits represents the others, and perf or the tracer still copies it while it runs. A process with
 * such threads is short of CPUs or time, so the intervals in between are slept through unless some
 * thread needs a stop. */
#pragma once
#include "heap/gc_state.h"
#include "os/process_meter.h"
#include "sampler/brief_threads.h"
#include "sampler/gc_watch.h"
#include "sampler/sampled_thread.h"

struct thread_entry {
    pid_t key;
    struct sampled_thread *value;
};

/* A reading of the totals of the threads that have ended. */
struct ended_totals {
    uint64_t read_at, cpu_ns;
    int64_t kernel_ns;
};

struct sampler {
    struct thread_context context;
    struct clr *clr;
    struct gc_watch gc;
    struct gc_state gc_state;
    bool has_gc_state;
    struct thread_entry *threads;        /* a hash map by tid */
    struct sampled_thread **hot, **cold; /* the latest to cool come last */

    struct brief_threads brief;
    struct ended_totals ended;

    uint64_t restless_due; /* the interval of their next poll */
    uint64_t calm_from;    /* the interval from which they are polled half as often */
    uint64_t brief_until;  /* until then more often, since only a poll finds brief threads */
    uint64_t clock_due;    /* the interval of the next reading of the process's clock */
    bool has_restless, wants_stops; /* as of the latest tick */
    bool is_explained;              /* that tick has found every thread that had run */

    struct process_meter meter;
    uint64_t cpu_explained;       /* the live threads' times as last read, and those that ended */
    uint64_t next_search;         /* the cold threads are left alone until then */
    uint64_t threads_when_listed; /* by process_meter_threads */
    uint64_t threads_changed_at;  /* when one was last found to be new, or to have ended */
};

/* Takes a first look at every thread, from `head_start` unless that is NULL. Owns `clr` from here
 * on. */
struct sampler *sampler_create(struct clr *clr, struct head_start *head_start,
                               struct tables *tables, struct probes *probes, uint64_t interval_ns,
                               uint64_t first_slot, struct sink *sink);
void sampler_destroy(struct sampler *sampler);

void sampler_on_perf(struct sampler *sampler, const struct thread_copy *copy,
                     const char *const *kernel_frames);
void sampler_on_trace(struct sampler *sampler, const struct trace_result *result);

/* Does the work of interval `slot`. False once the process has no threads left. */
bool sampler_tick(struct sampler *sampler, uint64_t slot);

/* Whether it has restless threads, and their polls have lately found nothing new. */
bool sampler_is_calm(const struct sampler *sampler);

/* How many intervals after the latest tick need none. */
uint64_t sampler_idle_slots(const struct sampler *sampler);

/* Gives no samples to the intervals after the last tick and before `slot`. */
void sampler_skip(struct sampler *sampler, uint64_t slot);

/* Sends every sample that is decided, with its thread's name. If `final`, decides them all. */
void sampler_flush(struct sampler *sampler, bool final);

/* The same, for a process of which no thread had run unnoticed by the latest tick. */
void sampler_send(struct sampler *sampler, bool final);

/* Moves the stacks that it holds from `old` into its own tables, which have been emptied. */
void sampler_move_stacks(struct sampler *sampler, const struct tables *old);

static inline struct tables *tables_of(const struct sampler *sampler)
{
    return sampler->context.walker.sites.tables;
}

/* Visits each thread through `entry->value`. */
#define SAMPLER_EACH(entry, sampler)                                                               \
    for (const struct thread_entry *entry = (sampler)->threads;                                    \
         entry && entry < (sampler)->threads + hmlenu((sampler)->threads); entry++)
