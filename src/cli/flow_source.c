#include "cli/flow_source.h"

#include <unistd.h>

#include "cli/flow_notices.h"
#include "cli/target.h"
#include "clr/discover.h"
#include "os/clock.h"
#include "os/interrupt.h"

#define SCAN_EVERY (200 * MILLISECOND)
#define NOTICE_EVERY (250 * MILLISECOND)
#define STARTS_WITHIN (2 * SECOND)
#define STOPS_WITHIN (10 * SECOND)
#define TIME_TO_RECONSIDER (3 * SECOND)

struct candidate {
    pid_t pid;
    uint64_t give_up_at; /* 0 once it is traced, or given up */
};

static bool follows_name(const struct flow_source *source)
{
    const struct source_options *options = source->options;
    return options->target && options->all && !target_pid(options->target);
}

static void let_user_reconsider(void)
{
    if (!isatty(STDERR_FILENO))
        return;
    cli_warn("tracing begins in %s; Ctrl-C cancels", duration_format(TIME_TO_RECONSIDER).text);
    clock_sleep_until(clock_now() + TIME_TO_RECONSIDER);
}

static bool attach(struct flow_source *source, pid_t pid, struct error *err)
{
    struct process process;
    if (!process_open(&process, pid))
        return error_set(err, "no such process: %d; 'clrlens ps' lists the .NET ones", pid);
    int connection = link_connect(&process, FLOW_SERVICE, notice_attach, err);
    if (connection < 0)
        process_close(&process);
    struct trace *trace =
        connection < 0 ? NULL : trace_open(&source->setup, &process, connection, false, err);
    if (trace && (trace->has_warned = notice_wide_filter(trace)) && !source->has_traced)
        let_user_reconsider();
    if (!trace || (interrupt_seen() && !error_set(err, "interrupted")) || !trace_arm(trace, err)) {
        trace_release(&trace);
        return error_wrap(err, "cannot trace process %d", pid);
    }
    notice_left_alone(trace);
    uint32_t chosen = trace->assembler.ring->chosen;
    if (!notice_no_match(trace, false))
        cli_warn("tracing %u method%s in process %d", chosen, chosen == 1 ? "" : "s", pid);
    arrput(source->traces, trace);
    return source->has_traced = true;
}

static bool open_target(struct flow_source *source, struct error *err)
{
    const struct source_options *options = source->options;
    AUTO(array_release) pid_t *pids = target_resolve(options->target, options->all, err);
    if (!pids && follows_name(source)) {
        cli_warn("waiting for a .NET process named '%s' to start", options->target);
        return true;
    }
    ARRAY_EACH (pid, pids) {
        arrput(source->candidates, (struct candidate){.pid = *pid});
        if (!attach(source, *pid, err) && (source->has_traced || pid < &arrlast(pids)))
            cli_warn("%s", err->message);
    }
    return source->has_traced;
}

bool flow_source_open(struct flow_source *source, struct error *err)
{
    const struct source_options *options = source->options;
    if (!options->target)
        source->launch = link_launch_create(err);
    if (options->target ? !open_target(source, err) : !source->launch)
        return false;
    struct child_setup setup = {source->launch ? link_launch_environment(source->launch) : NULL,
                                .output = source->command_output};
    return !options->command || child_start_with(&source->child, options->command, &setup, err);
}

/* A process that has just started may have no runtime, or no socket, yet. */
static void scan(struct flow_source *source)
{
    AUTO(dotnet_processes_release) struct dotnet_process *processes = dotnet_processes_list();
    AUTO(array_release) struct candidate *before = source->candidates;
    source->candidates = NULL;
    ARRAY_EACH (process, processes) {
        if (!dotnet_process_matches(process, source->options->target))
            continue;
        struct candidate candidate = {process->pid, clock_now() + STARTS_WITHIN};
        ARRAY_EACH (known, before)
            if (known->pid == process->pid)
                candidate = *known;
        struct error err;
        if (candidate.give_up_at && attach(source, process->pid, &err))
            candidate.give_up_at = 0;
        if (candidate.give_up_at && clock_now() > candidate.give_up_at) {
            cli_warn("%s", err.message);
            candidate.give_up_at = 0;
        }
        arrput(source->candidates, candidate);
    }
    source->next_scan = clock_now() + SCAN_EVERY;
}

static void accept_launched(struct flow_source *source)
{
    pid_t pid;
    AUTO(fd_release) int connection = link_launch_accept(source->launch, FLOW_SERVICE, &pid);
    struct process process;
    if (connection < 0 || !process_open(&process, pid))
        return;
    struct error err;
    struct trace *trace = trace_open(&source->setup, &process, connection, true, &err);
    connection = -1;
    if (trace)
        arrput(source->traces, trace);
    else
        cli_warn("cannot trace process %d: %s", pid, err.message);
    source->has_traced |= trace != NULL;
}

static void let_go(struct flow_source *source, size_t index)
{
    AUTO(trace_release) struct trace *trace = source->traces[index];
    arrdel(source->traces, index);
    trace_finish(trace);
    fflush(stdout);
    if (source->launch)
        notice_no_match(trace, true);
    notice_gaps(trace);
    last_calls_print(source->last_calls, trace->assembler.pid,
                     notice_crash(trace, &source->child) ? stderr : NULL);
}

static bool read_traces(struct flow_source *source)
{
    bool is_busy = false;
    for (ptrdiff_t i = arrlen(source->traces) - 1; i >= 0; i--) {
        struct trace *trace = source->traces[i];
        is_busy |= trace_read(trace);
        trace->has_warned = trace->has_warned || notice_wide_filter(trace);
        if (clock_now() >= trace->next_notice) {
            notice_releases(trace);
            trace->next_notice = clock_now() + NOTICE_EVERY;
        }
        if (trace_is_over(trace))
            let_go(source, (size_t)i);
    }
    return is_busy;
}

bool flow_source_step(struct flow_source *source)
{
    if (source->launch)
        accept_launched(source);
    if (follows_name(source) && clock_now() >= source->next_scan)
        scan(source);
    return read_traces(source);
}

bool flow_source_is_exhausted(const struct flow_source *source)
{
    return !arrlenu(source->traces) && !source->launch && !follows_name(source);
}

void flow_source_close(struct flow_source *source)
{
    ARRAY_EACH (trace, source->traces)
        trace_stop(*trace);
    for (uint64_t end = clock_now() + STOPS_WITHIN; arrlenu(source->traces) && clock_now() < end;)
        if (!read_traces(source))
            clock_sleep_until(clock_now() + MILLISECOND);
    while (arrlenu(source->traces)) {
        cli_warn("process %d is stopped or very busy; it restores its methods without clrlens",
                 source->traces[0]->process.pid);
        let_go(source, 0);
    }
    link_launch_release(&source->launch);
    arrfree(source->traces);
    arrfree(source->candidates);
}
