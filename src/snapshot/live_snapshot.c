#include "snapshot/live_snapshot.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "findings/await_verdicts.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "recorder/recorder.h"
#include "snapshot/snapshot_awaits.h"

#define INTERVAL (3 * MILLISECOND)

/* Intervals for which running threads are watched; longer, to see a GC, if they allocate or the
 * runtime holds one up. */
enum { SHORT_WATCH = 4, LONG_WATCH = 40 };

/* On a crowded machine those intervals may bring too few stacks to show that a thread spins. */
enum { STACKS_WANTED = 3, CROWDED_WATCH = 100 };

/* What is not settled by then is left out: a suspicion, or the stack of a thread without a CPU. */
#define PATIENCE SECOND

/* Very deep stacks can use that up before a running thread has been asked for. Such a thread gets
 * this many more tries. */
enum { LATE_TRIES = 3 };
#define LATE_PATIENCE (50 * MILLISECOND)

/* The threads are shown first if the heap takes longer than this. */
#define HEAP_PATIENCE (400 * MILLISECOND)

/* Between two looks at requests or tasks that may be stuck. */
#define SECOND_LOOK_DELAY (10 * MILLISECOND)
#define AGELESS_LOOK_DELAY (250 * MILLISECOND)

static void discard(struct sink *self, const struct record *record)
{
    (void)self;
    (void)record;
}

/* Whether a thread has allocated since the last call. */
static bool seen_to_allocate(struct sampler *sampler)
{
    ARRAY_EACH (hot, sampler->hot) {
        struct sampled_thread *thread = *hot;
        uint64_t before = thread->allocation_mark;
        thread->allocation_mark =
            managed_thread_allocation_mark(&sampler->context.walker.managed, thread->files.tid);
        if (before && thread->allocation_mark != before)
            return true;
    }
    return false;
}

static bool worth_watching_on(const struct recorder *recorder, uint64_t watch)
{
    const struct sampler *sampler = recorder->processes->sampler;
    SAMPLER_EACH (entry, sampler) {
        const struct sampled_thread *thread = entry->value;
        bool seldom_seen =
            thread->recent_count < STACKS_WANTED && recorder->slots_done < CROWDED_WATCH;
        if (thread->parked && thread->wait.imposed && recorder->slots_done < LONG_WATCH)
            return true;
        /* Another tracer may have held it for only a moment. */
        bool refused = thread->trace_error && recorder->slots_done >= LONG_WATCH;
        if (!thread->parked && !refused &&
            (recorder->slots_done < watch || seldom_seen || !sampled_thread_stack(thread)))
            return true;
    }
    return !recorder->slots_done || diagnoser_undecided(&recorder->processes->diagnoser);
}

/* /proc calls both "running". Of the threads that share a CPU, only one can be. */
static uint32_t state_of(const struct sampled_thread *thread, struct interner *cpus_taken)
{
    if (thread->parked)
        return thread->accounting.blocked.state;
    if (thread->status.cpu == THREAD_HAS_NO_CPU)
        return STATE_RUNNABLE;
    uint32_t taken = cpus_taken->count;
    return interner_add(cpus_taken, &thread->status.cpu) == taken ? STATE_RUNNING : STATE_RUNNABLE;
}

/* A stop holds every thread, also one that our tracer's look has just woken for a moment. */
static bool is_stopped(struct sampler *sampler)
{
    SAMPLER_EACH (entry, sampler)
        if (entry->value->status.state == 'T')
            return true;
    return false;
}

static const char *why_unseen(const struct sampled_thread *thread)
{
    switch (thread->trace_error) {
    case 0:
        return "it was given no CPU in time";
    case EPERM:
        return PROCESSES_ARE_WINDOWS ? "access to it was denied"
                                     : "ptrace was refused; is a debugger attached?";
    case TRACE_DUMPING:
        return "the process is starting to write a dump";
    default:
        return strerror(thread->trace_error);
    }
}

static void note_unseen(struct snapshot *snapshot, const struct sampled_thread *thread)
{
    AUTO(heap_release)
    char *text = xasprintf("Thread %d is not blocked, and could not be copied: %s.",
                           thread->files.tid, why_unseen(thread));
    arrput(snapshot->notes, tables_add_string(&snapshot->tables, text));
}

static void fill_threads(struct snapshot *snapshot, struct sampler *sampler)
{
    AUTO(interner_deinit) struct interner cpus_taken = {.key_size = sizeof(unsigned)};
    bool stopped = is_stopped(sampler);
    SAMPLER_EACH (entry, sampler) {
        const struct sampled_thread *thread = entry->value;
        bool is_held = stopped && thread->status.state != 'D';
        struct snapshot_thread shown = {
            .tid = (uint32_t)thread->files.tid,
            .name = tables_add_string(&snapshot->tables, thread->name),
            .state = is_held ? STATE_STOPPED : state_of(thread, &cpus_taken),
            .stack = sampled_thread_stack(thread),
        };
        if (thread->parked)
            shown.wait = thread->accounting.blocked.wait;
        if (!shown.stack) {
            shown.stack = walker_unknown_stack(&sampler->context.walker);
            note_unseen(snapshot, thread);
        }
        arrput(snapshot->threads, shown);
    }
    snapshot_sort_threads(snapshot);
}

static bool has_unasked_threads(const struct sampler *sampler)
{
    SAMPLER_EACH (entry, sampler)
        if (!sampled_thread_stack(entry->value) && !entry->value->trace_error)
            return true;
    return false;
}

/* Uses the wait for the second look, which will hardly need them: a thousand take a millisecond. */
static void close_files_if_still(struct sampler *sampler)
{
    if (PROCESSES_ARE_WINDOWS || arrlenu(sampler->hot))
        return;
    ARRAY_EACH (thread, sampler->cold)
        thread_files_close(&(*thread)->files);
}

/* False if the process has ended. */
static bool watch_threads(struct recorder *recorder)
{
    uint64_t deadline = clock_now() + PATIENCE, watch = SHORT_WATCH;
    for (int late_tries = 0;;) {
        recorder_await_copies(recorder, MAX(deadline, clock_now() + LATE_PATIENCE));
        if (!arrlenu(recorder->processes))
            return false;
        if (watch == SHORT_WATCH && seen_to_allocate(recorder->processes->sampler))
            watch = LONG_WATCH;
        if (!worth_watching_on(recorder, watch))
            return true;
        if (clock_now() >= deadline &&
            (!has_unasked_threads(recorder->processes->sampler) || late_tries++ == LATE_TRIES))
            return true;
        if (recorder->slots_done == 1)
            close_files_if_still(recorder->processes->sampler);
        recorder_step(recorder, UINT64_MAX);
    }
}

/* Looks again while that could confirm a finding. A request whose start is not known must be
 * watched until it is old enough. */
static void read_awaits(struct recorded_process *process, struct snapshot *snapshot,
                        struct snapshot_request *request)
{
    struct await_watch *watch = &process->awaits;
    struct walker *walker = &process->sampler->context.walker;
    await_watch_start(watch, walker, &process->view.view);
    if (!await_watch_finish(watch, clock_now() + HEAP_PATIENCE) && request->on_delay)
        request->on_delay(request, snapshot);
    await_watch_finish(watch, UINT64_MAX);
    uint64_t deadline = clock_now() + 2 * STALL_AGE;
    for (int looks = 1; clock_now() < deadline && clr_alive(walker->sites.clr); looks++) {
        enum await_suspicion suspicion = awaits_suspicion(&watch->awaits);
        if (suspicion != AWAITS_TOO_YOUNG && (suspicion != AWAITS_UNCONFIRMED || looks > 1))
            return;
        clock_sleep_until(clock_now() + (looks > 1 ? AGELESS_LOOK_DELAY : SECOND_LOOK_DELAY));
        await_watch_start(watch, walker, &process->view.view);
        await_watch_finish(watch, UINT64_MAX);
    }
}

/* Takes over `clr`. */
static bool take_from_outside(struct clr *clr, struct head_start *head_start,
                              struct snapshot_request *request, struct snapshot *snapshot,
                              struct error *err)
{
    pid_t pid = clr->target->pid;
    struct sink nowhere = {discard};
    AUTO(recorder_deinit) struct recorder recorder;
    recorder_init(&recorder, &snapshot->tables, &nowhere, INTERVAL, RECORDER_SNAPSHOT);
    recorder.head_start = head_start;
    if (!recorder_add(&recorder, clr, err))
        return false;
    if (!watch_threads(&recorder))
        return error_set(err, "process %d exited while it was being read", pid);
    struct recorded_process *process = recorder.processes;
    process->awaits.is_off |= request->skips_heap;
    snapshot->process = recorder_process_info(&recorder, process);
    if (clr->identity.kind == RUNTIME_NATIVE_AOT)
        arrput(snapshot->notes, tables_add_string(&snapshot->tables, NATIVE_AOT_NOTE));
    fill_threads(snapshot, process->sampler);
    struct snapshot_keeper sink = snapshot_keeper_of(snapshot);
    recorder_send_findings(process, &sink.sink);
    if (process->awaits.is_off || !process->view.view.reader)
        return true;
    read_awaits(process, snapshot, request);
    snapshot->process = recorder_process_info(&recorder, process);
    snapshot_add_awaits(snapshot, &process->awaits, &process->view.view);
    return true;
}

bool live_snapshot_take(pid_t pid, struct snapshot_request *request, struct snapshot *snapshot,
                        struct error *err)
{
    descriptors_raise_limit();
    struct head_start *head_start = head_start_create(pid);
    struct attach_failure failure;
    struct clr *clr = clr_attach(pid, &failure);
    if (!clr)
        *err = failure.error;
    bool may_fall_back = clr || fallback_applies(failure.kind);
    bool is_taken = clr && take_from_outside(clr, head_start, request, snapshot, err);
    head_start_release(&head_start);
    return is_taken || (may_fall_back && fallback_snapshot_take(pid, snapshot, err));
}
