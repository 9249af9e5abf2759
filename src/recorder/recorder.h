/* Samples any number of processes on one clock, and sends their records to a sink. */
#pragma once
#include "events/event_feed.h"
#include "findings/diagnoser.h"
#include "recorder/await_watch.h"
#include "recorder/doze.h"
#include "recorder/exits.h"
#include "recorder/fallback.h"
#include "recorder/memory_meter.h"
#include "recorder/runtime_view.h"

struct recorded_process {
    struct sampler *sampler;
    struct runtime_view view;
    struct diagnoser diagnoser;
    struct await_watch awaits;
    struct memory_meter memory_meter;
    uint64_t next_look, next_shedding;
    bool has_had_exception_events;
    char *name, *command;
    struct usage_track usage;
    struct event_feed *feed; /* one of the recorder's, or NULL */
    struct doze doze;
};

enum recorder_purpose {
    RECORDER_CAPTURE,  /* prefers perf, and looks for findings only now and then */
    RECORDER_SNAPSHOT, /* prefers ptrace, which answers at once, and looks in every interval */
};

struct recorder {
    struct sink tap; /* notes throws for the findings, and passes all on to `exits` */
    struct tables *tables;
    struct sink *sink;
    uint64_t interval_ns;
    enum recorder_purpose purpose;
    struct probes probes;
    struct error perf_failure; /* why perf is not used, if it was wanted */
    struct recorded_process *processes;
    struct fallback **fallbacks;     /* processes that cannot be read from outside */
    bool spares_target;              /* the caller's: those go without samples */
    const struct event_wants *wants; /* the caller's, set before a process is added; or NULL */
    struct event_feed **feeds;       /* one for each process of either kind: see feeds.h */
    struct etw_feed *etw;            /* with `wants`, once the clock has started */
    struct exits exits;              /* followed only with `wants` */
    struct head_start *head_start;   /* the caller's, for its only process; or NULL */
    bool has_many;                   /* set by recorder_expect_many */
    uint64_t changes;                /* counts the processes that were added or dropped */
    uint64_t trims;                  /* counts the times that the tables were emptied */

    uint64_t start, start_utc_ns; /* 0 until the first process is added */
    uint64_t slots_done;
    uint64_t wake_at; /* of the next tick */
    uint64_t perf_lost;
};

void recorder_init(struct recorder *recorder, struct tables *tables, struct sink *sink,
                   uint64_t interval_ns, enum recorder_purpose purpose);
void recorder_deinit(struct recorder *recorder);

/* Starts the capture's clock at once. Idle processes will doze, none keeps its caches of pages, and
 * all share the budgets that one would have for reading its heap. */
void recorder_expect_many(struct recorder *recorder);

/* NULL unless it is read from outside. Valid until the next step. */
struct recorded_process *recorder_find(const struct recorder *recorder, pid_t pid);

/* Brings a process up to the latest tick, even if it dozes, and sends its decided samples. */
void recorder_catch_up(struct recorder *recorder, struct recorded_process *process);

struct process_info recorder_process_info(const struct recorder *recorder,
                                          const struct recorded_process *process);

/* Takes over `clr`. The first process starts the capture's clock. */
bool recorder_add(struct recorder *recorder, struct clr *clr, struct error *err);

/* For a process that could not be attached to or added, for the reason that `err` holds. */
bool recorder_add_fallback(struct recorder *recorder, pid_t pid, struct error *err);

/* Sleeps until the next interval's turn, then samples it; never goes past `slot_limit` intervals.
 * A signal ends the sleep, and the call, early; so do 100 ms of it. Processes that have ended are
 * dropped. */
void recorder_step(struct recorder *recorder, uint64_t slot_limit);

/* A capture ends with its last tick, and has no events from after that. So this takes one at once,
 * if time has passed since and `slot_limit` allows it. */
void recorder_step_to_now(struct recorder *recorder, uint64_t slot_limit);

/* Takes in the copies of threads and the events that have arrived, without sleeping. */
void recorder_poll(struct recorder *recorder);

/* Waits until the tracer has answered for every thread, or until `deadline`. */
void recorder_await_copies(struct recorder *recorder, uint64_t deadline);

/* Sends all that is decided, so that a chunk can end here. If `final`, decides everything. */
void recorder_flush(struct recorder *recorder, bool final);

/* Just after a flush: empties the tables if they have grown past their cap. */
void recorder_trim_tables(struct recorder *recorder);

/* A growing array of the processes that are read from outside. */
pid_t *recorder_list_processes(const struct recorder *recorder);

void recorder_note(struct recorder *recorder, pid_t pid, const char *text);

static inline uint64_t recorder_time(const struct recorder *recorder)
{
    return recorder->slots_done * recorder->interval_ns;
}

/* Sends the findings that hold, the gravest first; and, once, a note if some cannot be sought. */
void recorder_send_findings(struct recorded_process *process, struct sink *sink);
