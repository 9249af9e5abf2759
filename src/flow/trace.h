/* The tracing of one process, from the request to its agent to the last call. */
#pragma once
#include "capture/record.h"
#include "flow/assembler.h"
#include "os/exit_watch.h"

struct trace_setup {
    struct call_run *run;
    struct tables *tables;
    struct sink *records;
    const char *filter;  /* NULL for the application's own projects */
    const char *request; /* a REGEX, or NULL for all calls */
    uint32_t budget;     /* these two as in flow_request */
    uint64_t max_code;
    bool takes_recursive;
    /* The agent must first finish with an earlier run. */
    void (*before_waiting)(const struct process *process);
};

struct trace {
    struct assembler assembler;
    struct trace_setup setup;
    struct process process;
    struct exit_watch exit_watch;
    struct catalog catalog;
    int connection;
    bool was_stopped;
    bool has_warned; /* of a wide filter */
    bool has_told_closure;
    size_t releases_told;
    uint64_t next_notice;
    uint64_t stopped_ns;
    uint64_t dropped, next_count;
    struct inner_thread *threads;
};

/* Fills in the `requests` of a flow_request. */
bool trace_spell_requests(const char *regex, char *spelling, struct error *err);

/* Takes `process` and `connection`. Unless `at_start_up`, nothing is traced before trace_arm; the
 * ring and the catalog then say what matches. NULL on failure. */
struct trace *trace_open(const struct trace_setup *setup, const struct process *process,
                         int connection, bool at_start_up, struct error *err);
bool trace_arm(struct trace *trace, struct error *err);

/* False if there was little. The caller should then sleep: a reader at a thread's heels takes its
 * cache lines away. */
bool trace_read(struct trace *trace);

void trace_note(struct trace *trace, const char *text);

/* Asks the agent to stop; trace_is_over follows once it has restored the methods. */
void trace_stop(struct trace *trace);
bool trace_is_over(const struct trace *trace);

/* Reads the rest, and ends the open calls. */
void trace_finish(struct trace *trace);
void trace_release(struct trace **trace);
