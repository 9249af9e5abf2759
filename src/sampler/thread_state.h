/* What the sampler knows of one thread, and what the threads of a process share. */
#pragma once
#include "os/perf.h"
#include "os/thread.h"
#include "os/tracer.h"
#include "sampler/accounting.h"
#include "sampler/stop_totals.h"
#include "unwind/waits.h"

/* How threads that are not blocked get copied. All processes of a recording share them. */
struct probes {
    struct perf *perf;     /* NULL where it is denied or not wanted */
    struct tracer *tracer; /* likewise */
    bool is_thrifty;       /* it runs for long, so restless threads are looked at less often */
    bool lacks_perf;       /* it was wanted, and is denied */
};

/* What the threads of one process share. */
struct thread_context {
    struct walker walker;
    struct wait_rules wait_rules;
    struct probes *probes;
    uint64_t interval_ns;
    struct sink *sink;
    uint64_t slot;      /* the current interval */
    uint64_t origin_ns; /* the start of interval 0, on the monotonic clock */
    struct stop_totals stops;
    uint64_t searches_work_until; /* an interval: one has lately found its thread */
    bool has_news;           /* a poll has found something that frequent polls would tell better */
    bool has_unseen_threads; /* one has run for some time that neither probe may copy */
};

/* For a thread that has not been seen to wait for a while: the kernel's counts at some interval. */
struct switch_count {
    uint64_t slot, slices;
    uint64_t waits; /* 0 if they were not read */
    uint64_t stops; /* ours, since then */
};

struct sampled_thread {
    struct thread_files files;
    struct thread_status status; /* as last read */
    char *name;                  /* on the heap: its Thread.Name, or else the kernel's */
    uint64_t next_naming;        /* a name that still fits the kernel's is kept until then */
    struct thread_times times;
    struct accounting accounting;
    uint64_t stack_top; /* 0 until a walk has reached it */

    /* Seen blocked, as accounting.blocked says, and has not run since. */
    bool parked;
    struct thread_call call; /* as last seen blocked */
    struct wait wait;        /* likewise */
    bool needs_registers;    /* SP and PC did not suffice to walk it there */
    struct registers
        known_wait;    /* all registers at the last such place; it may block there again */
    uint64_t ran_slot; /* when it was last found to have run */
    uint64_t polled_at;
    bool status_stale;
    bool hot;      /* it is polled in every interval */
    bool restless; /* its waits are lately far shorter than an interval */
    bool newborn;  /* it started during the recording, and was not yet seen on a CPU */

    /* Until this interval, or until it has run, a thread that was not blocked at the first look
     * may be waking from a long wait. Restarting that call would start its timeout over. */
    uint64_t waking_until;

    struct perf_watch *perf_events;
    bool perf_tried;
    uint64_t spared_until;    /* the interval from which it may have events of its own again */
    uint64_t in_kernel_until; /* another stop in the kernel by then shows that it is often there */
    bool traced;              /* the tracer owes a result */
    bool sought;              /* and keeps trying until it finds the thread at work */
    unsigned failed_searches; /* in a row */
    uint64_t sought_until;    /* an interval: it has lately been restless */
    uint64_t unsought_until;  /* an interval */
    bool released;            /* by the tracer, and not seen blocked since */
    int trace_error;          /* errno of the last request, if it failed */
    uint64_t cpu_at_refusal;  /* its CPU time when requests began to be refused, or 0 */

    uint32_t recent_stacks[RECENT_STACKS]; /* on a CPU; a ring */
    uint64_t recent_count;
    /* When it was last seen to wait of its own accord, or else was first seen. */
    uint64_t waited_slot, recent_at_wait;
    struct switch_count counted;
    uint64_t allocation_mark; /* as a snapshot last read it */
};
