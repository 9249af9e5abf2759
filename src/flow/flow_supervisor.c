#include "flow/flow_supervisor.h"

#include "clr/discover.h"
#include "clr/selection.h"
#include "flow/notices.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "os/self.h"
#include "util/warn.h"

#define SCAN_EVERY (200 * MILLISECOND)
#define NOTICE_EVERY (250 * MILLISECOND)
#define STARTS_WITHIN (2 * SECOND)
#define STOPS_WITHIN (10 * SECOND)
#define TIME_TO_RECONSIDER (3 * SECOND)

struct candidate {
    pid_t pid;
    uint64_t give_up_at; /* 0 once it is traced, or given up */
};

static bool follows_name(const struct flow_supervisor *supervisor)
{
    const struct selection *selection = supervisor->selection;
    return selection->target && selection->all && !target_pid(selection->target);
}

static void let_user_reconsider(void)
{
    if (!self_is_terminal(stderr))
        return;
    warn_user("tracing begins in %s; Ctrl-C cancels", duration_format(TIME_TO_RECONSIDER).text);
    clock_sleep_until(clock_now() + TIME_TO_RECONSIDER);
}

static bool attach(struct flow_supervisor *supervisor, pid_t pid, struct error *err)
{
    struct process process;
    if (!process_open(&process, pid))
        return error_set(err, "no such process: %d; 'clrlens ps' lists the .NET ones", pid);
    int connection = link_connect(&process, FLOW_SERVICE, notice_attach, err);
    if (connection < 0)
        process_close(&process);
    struct trace *trace =
        connection < 0 ? NULL : trace_open(&supervisor->setup, &process, connection, false, err);
    if (trace && (trace->has_warned = notice_wide_filter(trace)) && !supervisor->has_traced)
        let_user_reconsider();
    if (!trace || (interrupt_seen() && !error_set(err, "interrupted")) || !trace_arm(trace, err)) {
        trace_release(&trace);
        return error_wrap(err, "cannot trace process %d", pid);
    }
    notice_left_alone(trace);
    notice_no_server(trace, false);
    uint32_t chosen = trace->assembler.ring->chosen;
    if (!notice_no_match(trace, false))
        warn_user("tracing %u method%s in process %d", chosen, chosen == 1 ? "" : "s", pid);
    arrput(supervisor->traces, trace);
    return supervisor->has_traced = true;
}

static bool open_target(struct flow_supervisor *supervisor, struct error *err)
{
    const struct selection *selection = supervisor->selection;
    AUTO(array_release) pid_t *pids = target_resolve(selection->target, selection->all, err);
    if (!pids && follows_name(supervisor)) {
        warn_user("waiting for a .NET process named '%s' to start", selection->target);
        return true;
    }
    ARRAY_EACH (pid, pids) {
        arrput(supervisor->candidates, (struct candidate){.pid = *pid});
        if (!attach(supervisor, *pid, err) && (supervisor->has_traced || pid < &arrlast(pids)))
            warn_user("%s", err->message);
    }
    return supervisor->has_traced;
}

bool flow_supervisor_open(struct flow_supervisor *supervisor, struct error *err)
{
    const struct selection *selection = supervisor->selection;
    if (!selection->target)
        supervisor->launch = link_launch_create(err);
    if (selection->target ? !open_target(supervisor, err) : !supervisor->launch)
        return false;
    struct child_setup setup = {supervisor->launch ? link_launch_environment(supervisor->launch)
                                                   : NULL,
                                .output = supervisor->command_output};
    return !selection->command ||
           child_start_with(&supervisor->child, selection->command, &setup, err);
}

/* A process that has just started may have no runtime, or no socket, yet. */
static void scan(struct flow_supervisor *supervisor)
{
    AUTO(dotnet_processes_release) struct dotnet_process *processes = dotnet_processes_list();
    AUTO(array_release) struct candidate *before = supervisor->candidates;
    supervisor->candidates = NULL;
    ARRAY_EACH (process, processes) {
        if (!dotnet_process_matches(process, supervisor->selection->target))
            continue;
        struct candidate candidate = {process->pid, clock_now() + STARTS_WITHIN};
        ARRAY_EACH (known, before)
            if (known->pid == process->pid)
                candidate = *known;
        struct error err;
        if (candidate.give_up_at && attach(supervisor, process->pid, &err))
            candidate.give_up_at = 0;
        if (candidate.give_up_at && clock_now() > candidate.give_up_at) {
            warn_user("%s", err.message);
            candidate.give_up_at = 0;
        }
        arrput(supervisor->candidates, candidate);
    }
    supervisor->next_scan = clock_now() + SCAN_EVERY;
}

static void accept_launched(struct flow_supervisor *supervisor)
{
    pid_t pid;
    AUTO(fd_release) int connection = link_launch_accept(supervisor->launch, FLOW_SERVICE, &pid);
    struct process process;
    if (connection < 0 || !process_open(&process, pid))
        return;
    struct error err;
    struct trace *trace = trace_open(&supervisor->setup, &process, connection, true, &err);
    connection = -1;
    if (trace)
        arrput(supervisor->traces, trace);
    else
        warn_user("cannot trace process %d: %s", pid, err.message);
    supervisor->has_traced |= trace != NULL;
}

static void let_go(struct flow_supervisor *supervisor, size_t index)
{
    AUTO(trace_release) struct trace *trace = supervisor->traces[index];
    arrdel(supervisor->traces, index);
    trace_finish(trace);
    fflush(stdout);
    if (supervisor->launch)
        notice_no_match(trace, true);
    notice_gaps(trace);
    last_calls_print(supervisor->last_calls, trace->assembler.pid,
                     notice_crash(trace, &supervisor->child) ? stderr : NULL);
}

static bool read_traces(struct flow_supervisor *supervisor)
{
    bool is_busy = false;
    for (ptrdiff_t i = arrlen(supervisor->traces) - 1; i >= 0; i--) {
        struct trace *trace = supervisor->traces[i];
        is_busy |= trace_read(trace);
        trace->has_warned = trace->has_warned || notice_wide_filter(trace);
        if (clock_now() >= trace->next_notice) {
            notice_releases(trace);
            trace->next_notice = clock_now() + NOTICE_EVERY;
        }
        if (trace_is_over(trace))
            let_go(supervisor, (size_t)i);
    }
    return is_busy;
}

bool flow_supervisor_step(struct flow_supervisor *supervisor)
{
    if (supervisor->launch)
        accept_launched(supervisor);
    if (follows_name(supervisor) && clock_now() >= supervisor->next_scan)
        scan(supervisor);
    return read_traces(supervisor);
}

bool flow_supervisor_is_exhausted(const struct flow_supervisor *supervisor)
{
    return !arrlenu(supervisor->traces) && !supervisor->launch && !follows_name(supervisor);
}

void flow_supervisor_close(struct flow_supervisor *supervisor)
{
    ARRAY_EACH (trace, supervisor->traces)
        trace_stop(*trace);
    for (uint64_t end = clock_now() + STOPS_WITHIN;
         arrlenu(supervisor->traces) && clock_now() < end;)
        if (!read_traces(supervisor))
            clock_sleep_until(clock_now() + MILLISECOND);
    while (arrlenu(supervisor->traces)) {
        warn_user("process %d is stopped or very busy; it restores its methods without clrlens",
                  supervisor->traces[0]->process.pid);
        let_go(supervisor, 0);
    }
    link_launch_release(&supervisor->launch);
    arrfree(supervisor->traces);
    arrfree(supervisor->candidates);
}
