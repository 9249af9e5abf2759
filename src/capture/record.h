/* What sources produce and sinks consume. docs/lens-format.md specifies each record; numbers and
 * field order are part of the format, so only append. Times count from the capture's start.
 * Fields marked `string` and `stack` are ids in the tables that source and sink share. */
#pragma once
#include <stdint.h>

enum record_type {
    RECORD_CAPTURE = 4, /* 1 to 3 define strings, frames and stacks inside a file */
    RECORD_PROCESS,
    RECORD_THREAD,
    RECORD_SAMPLE,
    RECORD_COUNTER,
    RECORD_GC,
    RECORD_FINDING,
    RECORD_LOST,
    RECORD_NOTE,
    RECORD_END,
    RECORD_TYPE_LIMIT,
};

enum thread_state {
    STATE_RUNNING,
    STATE_RUNNABLE,
    STATE_BLOCKED,
    STATE_STOPPED,
    STATE_COUNT,
};

enum wait_reason {
    WAIT_UNKNOWN,
    WAIT_LOCK,
    WAIT_SLEEP,
    WAIT_TASK,
    WAIT_IO,
    WAIT_GC,
    WAIT_WORK, /* idle: waiting for something to do */
    WAIT_THREAD,
    WAIT_SIGNAL, /* an event, semaphore or condition */
    WAIT_COUNT,
};

/* The spellings in JSON. wait_reason_name(WAIT_UNKNOWN) is "". */
const char *thread_state_name(uint32_t state);
const char *wait_reason_name(uint32_t wait);

/* For people: "running", "blocked on a lock", ... Both values must be in range. */
const char *state_describe(uint32_t state, uint32_t wait);

struct capture_info {
    uint64_t start_utc_ns; /* since 1970 */
    uint64_t interval_ns;
    uint32_t recorder; /* string: "clrlens 0.1.0" */
    uint32_t host;     /* string */
    uint32_t cpu_count;
};

/* A later record for the same process or thread replaces the earlier one. */
struct process_info {
    uint32_t pid;
    uint32_t name, runtime, command; /* string */
    uint32_t sampler;                /* string: "perf", "ptrace" or "eventpipe" */
};

struct thread_info {
    uint32_t pid, tid;
    uint32_t name; /* string */
};

/* `count` equal samples of one thread, one interval apart, the first at `time_ns`. */
struct sample {
    uint64_t time_ns;
    uint64_t cpu_ns; /* what the kernel charged the thread during all of them */
    uint32_t pid, tid, count;
    uint32_t state; /* enum thread_state */
    uint32_t wait;  /* enum wait_reason */
    uint32_t stack; /* stack */
};

#define COUNTER_CPU "cpu" /* percent of one core, since the counter's previous record */
#define COUNTER_RSS "rss" /* bytes */

struct counter {
    uint64_t time_ns;
    double value;
    uint32_t pid;
    uint32_t name; /* string */
};

/* A stretch during which the runtime was suspending, or had suspended, managed code for a GC. */
struct gc_pause {
    uint64_t time_ns, duration_ns;
    uint32_t pid;
};

/* A finding that goes on is sent again, with the same pid and id and a longer duration. */
struct finding {
    uint64_t time_ns, duration_ns;
    uint32_t pid, id;
    uint32_t kind;     /* string: "deadlock", "gc-stall", ... */
    uint32_t summary;  /* string: one sentence */
    uint32_t evidence; /* string: one fact a line */
    uint32_t method;   /* string: the name of the frame to look at */
    uint32_t *threads; /* growing array of tids, the most telling first; a sink copies it */
};

/* With `threads` of its own. */
struct finding finding_copy(const struct finding *finding);

struct loss {
    uint64_t time_ns, count;
    uint32_t pid;
    uint32_t source; /* string: "intervals", "perf", ... */
};

/* Something that a reader of the capture should know, or why the capture ended. */
struct note {
    uint64_t time_ns;
    uint32_t pid;  /* 0 if it concerns no one process */
    uint32_t text; /* string */
};

struct record {
    enum record_type type;
    union {
        struct capture_info capture;
        struct process_info process;
        struct thread_info thread;
        struct sample sample;
        struct counter counter;
        struct gc_pause gc;
        struct finding finding;
        struct loss lost;
        struct note note, end;
    };
};

struct sink {
    void (*put)(struct sink *self, const struct record *record);
};

/* SINK_PUT(sink, RECORD_GC, .gc = {...}) */
#define SINK_PUT(sink, ...) (sink)->put((sink), &(struct record){.type = __VA_ARGS__})
