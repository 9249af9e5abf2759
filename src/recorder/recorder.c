#include "recorder/recorder.h"

#include "base/alloc.h"
#include "clr/discover.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/host.h"
#include "os/self.h"
#include "recorder/feeds.h"
#include "target/live.h"

enum {
    LARGEST_TABLES = 8 << 20,
    FEWEST_GC_POLLS = 50,
    PERIODS_AMONG_MANY = 3,
    THREADS_PER_PERIOD = 400, /* looks at more threads come less often */
    LOOK_SHARE =
        50, /* in a capture, looking for findings gets at most one part in this of a core */
};

/* Intervals that pass while we are not scheduled get their samples from the kernel's accounts.
 * Past this gap that would be invention, so they are counted as lost. */
#define LONGEST_GAP (300 * MILLISECOND)

/* Between the ticks of a longer interval, the caller has its own work to do. */
#define LONGEST_STEP (100 * MILLISECOND)

#define LONGEST_HEAP_SLICE (20 * MILLISECOND)
#define SHEDDING_PERIOD SECOND
#define LOOK_PERIOD (100 * MILLISECOND)
#define SHORTEST_GC_WINDOW (400 * MILLISECOND)

/* While a process reuses code addresses, copies are read before the code can change under them. */
#define QUICK_DRAIN_PERIOD (300 * MICROSECOND)
#define QUICK_DRAIN_SPAN (2 * SECOND)

static void tap(struct sink *self, const struct record *record)
{
    struct recorder *recorder = (struct recorder *)self;
    if (record->type == RECORD_EXCEPTION && !record->exception.rethrown) {
        struct recorded_process *process = recorder_find(recorder, (pid_t)record->exception.pid);
        if (process)
            runtime_view_add_throw(&process->view, &record->exception);
    } else if (record->type == RECORD_ALLOCATION) {
        struct recorded_process *process = recorder_find(recorder, (pid_t)record->allocation.pid);
        if (process)
            runtime_view_add_allocation(&process->view, &record->allocation);
    }
    recorder->exits.tap.put(&recorder->exits.tap, record);
}

void recorder_init(struct recorder *recorder, struct tables *tables, struct sink *sink,
                   uint64_t interval_ns, enum recorder_purpose purpose)
{
    *recorder = (struct recorder){.tap = {tap},
                                  .tables = tables,
                                  .sink = &recorder->tap,
                                  .interval_ns = interval_ns,
                                  .purpose = purpose};
    exits_init(&recorder->exits, tables, sink);
    descriptors_raise_limit();
    if (tracer_available())
        recorder->probes.tracer = tracer_create();
    if (recorder->probes.tracer && purpose == RECORDER_CAPTURE)
        tracer_start(recorder->probes.tracer);
    self_prefer_short_turns();
    if (purpose == RECORDER_CAPTURE || !recorder->probes.tracer)
        recorder->probes.perf = perf_create(interval_ns, &recorder->perf_failure);
    recorder->probes.is_thrifty = purpose == RECORDER_CAPTURE;
    recorder->probes.lacks_perf =
        !PROCESSES_ARE_WINDOWS && purpose == RECORDER_CAPTURE && !recorder->probes.perf;
}

static bool check_probes(const struct recorder *recorder, struct error *err)
{
    return recorder->probes.perf || recorder->probes.tracer ||
           error_set(err,
                     "no permission to sample running threads: a seccomp filter denies ptrace, "
                     "and perf failed too (%s); allow one of them (in a container: "
                     "--cap-add=SYS_PTRACE)",
                     recorder->perf_failure.message);
}

static void release_process(struct recorded_process *process)
{
    diagnoser_deinit(&process->diagnoser);
    await_watch_forget(&process->awaits);
    runtime_view_deinit(&process->view);
    sampler_destroy(process->sampler);
    free(process->name);
    free(process->command);
}

void recorder_deinit(struct recorder *recorder)
{
    feeds_deinit(&recorder->feeds);
    etw_feed_destroy(recorder->etw);
    exits_deinit(&recorder->exits);
    if (recorder->probes.tracer)
        tracer_destroy(recorder->probes.tracer);
    ARRAY_EACH (process, recorder->processes)
        release_process(process);
    arrfree(recorder->processes);
    ARRAY_EACH (fallback, recorder->fallbacks)
        fallback_release(fallback);
    arrfree(recorder->fallbacks);
    perf_destroy(recorder->probes.perf);
}

pid_t *recorder_list_processes(const struct recorder *recorder)
{
    pid_t *pids = NULL;
    ARRAY_EACH (process, recorder->processes)
        arrput(pids, process->sampler->clr->target->pid);
    return pids;
}

void recorder_note(struct recorder *recorder, pid_t pid, const char *text)
{
    SINK_PUT(recorder->sink, RECORD_NOTE,
             .note = {recorder_time(recorder), (uint32_t)pid,
                      tables_add_string(recorder->tables, text)});
}

/* A wake-up costs more than most ticks do, so those that no process needs are left out. */
static uint64_t slots_to_sleep_through(const struct recorder *recorder)
{
    uint64_t slots = arrlenu(recorder->processes) ? UINT64_MAX : 0;
    ARRAY_EACH (process, recorder->processes)
        slots = MIN(slots, process->doze.is_dozing ? doze_idle_slots(process->sampler)
                                                   : sampler_idle_slots(process->sampler));
    if (recorder->probes.perf)
        slots = MIN(slots, perf_ring_copies(recorder->probes.perf) / 4);
    return slots;
}

/* Each tick falls at a random point of its interval, to stay out of step with the target. */
static void schedule_tick(struct recorder *recorder)
{
    uint64_t jitter = hash_bytes(&recorder->slots_done, sizeof recorder->slots_done);
    recorder->wake_at = recorder->start + recorder_time(recorder) + recorder->interval_ns / 16 +
                        jitter % (recorder->interval_ns * 3 / 4) +
                        slots_to_sleep_through(recorder) * recorder->interval_ns;
}

static void submit_traces(struct recorder *recorder)
{
    if (recorder->probes.tracer)
        tracer_submit(recorder->probes.tracer);
}

static void start_clock(struct recorder *recorder)
{
    if (recorder->start)
        return;
    recorder->start = clock_now();
    recorder->start_utc_ns = clock_utc();
    if (recorder->wants)
        recorder->etw =
            etw_feed_start(recorder->wants, recorder->tables, recorder->sink, recorder->start);
    schedule_tick(recorder);
}

/* A snapshot in which no thread runs has nothing to wait for. */
static void hasten_first_tick(struct recorder *recorder)
{
    uint64_t wait = recorder->wake_at - recorder->start;
    recorder->start -= wait;
    recorder->wake_at -= wait;
}

void recorder_expect_many(struct recorder *recorder)
{
    recorder->has_many = recorder->exits.has_many = true;
    start_clock(recorder);
}

static void follow_exit(struct recorder *recorder, pid_t pid, const char *name,
                        struct walker *walker)
{
    if (!recorder->wants)
        return;
    recorder->exits.origin_ns = recorder->start;
    recorder->exits.wants_exceptions = recorder->wants->sources[SOURCE_EXCEPTIONS];
    exits_add(&recorder->exits, pid, name, walker);
}

static void take_last_events(struct recorder *recorder, pid_t pid)
{
    recorder->changes++;
    feeds_end(recorder->feeds, pid);
    bool ended_cleanly = false;
    ARRAY_EACH (feed, recorder->feeds)
        ended_cleanly |= event_feed_pid(*feed) == pid && event_feed_ended_cleanly(*feed);
    exits_drop(&recorder->exits, pid, ended_cleanly);
}

static struct event_feed *add_feed(struct recorder *recorder, struct feed_target target)
{
    recorder->changes++;
    if (!recorder->wants)
        return NULL;
    arrput(recorder->feeds, event_feed_start(recorder->wants, &target, recorder->tables,
                                             recorder->sink, recorder->start));
    return arrlast(recorder->feeds);
}

bool recorder_add_fallback(struct recorder *recorder, pid_t pid, struct error *err)
{
    struct fallback *fallback =
        recorder->spares_target ? fallback_start_unsampled(pid, err)
                                : fallback_start(pid, recorder->start, recorder->interval_ns, err);
    if (!fallback)
        return false;
    arrput(recorder->fallbacks, fallback);
    start_clock(recorder);
    follow_exit(recorder, pid, fallback->facts.name, NULL);
    add_feed(recorder, (struct feed_target){&fallback->process, NULL, &fallback->facts.identity,
                                            recorder->etw});
    return true;
}

/* Drops those that have ended. */
static void pump_fallbacks(struct recorder *recorder)
{
    for (size_t i = arrlenu(recorder->fallbacks); i-- > 0;) {
        struct fallback *fallback = recorder->fallbacks[i];
        if (fallback_pump(fallback, recorder->start, recorder->tables, recorder->sink))
            continue;
        take_last_events(recorder, fallback->process.pid);
        fallback_flush(fallback, recorder->tables, recorder->sink);
        AUTO(heap_release)
        char *text =
            xasprintf("%s (process %d) exited%s.", fallback->facts.name, fallback->process.pid,
                      fallback->sampler ? ", or its runtime stopped sampling" : "");
        recorder_note(recorder, fallback->process.pid, text);
        fallback_release(&fallback);
        arrdel(recorder->fallbacks, i);
    }
}

bool recorder_add(struct recorder *recorder, struct clr *clr, struct error *err)
{
    pid_t pid = clr->target->pid;
    if (!check_probes(recorder, err) ||
        !threads_check_access(live_target_process(clr->target), err)) {
        clr_release(&clr);
        return false;
    }
    AUTO(dotnet_process_release) struct dotnet_process facts = {.pid = pid};
    dotnet_process_name(clr->target, &clr->maps, &facts);
    struct recorded_process process = {
        .sampler = sampler_create(clr, recorder->head_start, recorder->tables, &recorder->probes,
                                  recorder->interval_ns, recorder->slots_done, recorder->sink),
        .name = xstrdup(facts.name),
        .command = dotnet_process_command_line(&facts),
        .usage = usage_track_start(pid),
        .awaits.is_off = clr_uses_dac(clr),
    };
    submit_traces(recorder);
    start_clock(recorder);
    if (recorder->purpose == RECORDER_SNAPSHOT && !arrlenu(process.sampler->hot))
        hasten_first_tick(recorder);
    process.sampler->context.origin_ns = recorder->start;
    runtime_view_init(&process.view, &process.sampler->context.walker);
    diagnoser_init(&process.diagnoser, recorder->start,
                   MAX(SHORTEST_GC_WINDOW, FEWEST_GC_POLLS * recorder->interval_ns),
                   recorder->purpose == RECORDER_SNAPSHOT);
    arrput(recorder->processes, process);
    if (clr->identity.kind == RUNTIME_NATIVE_AOT)
        recorder_note(recorder, pid, NATIVE_AOT_NOTE);
    struct walker *walker = &process.sampler->context.walker;
    follow_exit(recorder, pid, process.name, clr_uses_dac(clr) ? NULL : walker);
    arrlast(recorder->processes).feed =
        add_feed(recorder, (struct feed_target){live_target_process(clr->target), walker,
                                                &clr->identity, recorder->etw});
    return true;
}

struct recorded_process *recorder_find(const struct recorder *recorder, pid_t pid)
{
    ARRAY_EACH (process, recorder->processes)
        if (process->view.view.pid == pid)
            return process;
    return NULL;
}

/* For a copy of one of its threads, which ends a doze. */
static struct sampler *sampler_of(const struct recorder *recorder, pid_t pid)
{
    struct recorded_process *process = recorder_find(recorder, pid);
    if (!process)
        return NULL;
    process->doze.is_dozing = false;
    return process->sampler;
}

static void on_perf_copy(void *context, const struct thread_copy *copy,
                         const char *const *kernel_frames)
{
    struct sampler *sampler = sampler_of(context, copy->pid);
    if (sampler)
        sampler_on_perf(sampler, copy, kernel_frames);
}

static void collect_copies(struct recorder *recorder)
{
    exits_poll(&recorder->exits);
    pump_fallbacks(recorder);
    if (recorder->probes.perf)
        recorder->perf_lost += perf_drain(recorder->probes.perf, on_perf_copy, recorder);
    struct trace_result result;
    while (recorder->probes.tracer && tracer_collect(recorder->probes.tracer, &result)) {
        struct sampler *sampler = sampler_of(recorder, result.copy.pid);
        if (sampler)
            sampler_on_trace(sampler, &result);
    }
}

void recorder_poll(struct recorder *recorder)
{
    collect_copies(recorder);
    feeds_pump(recorder->feeds);
    etw_feed_pump(recorder->etw);
}

void recorder_await_copies(struct recorder *recorder, uint64_t deadline)
{
    struct tracer *tracer = recorder->probes.tracer;
    while (tracer && tracer_busy(tracer) && clock_now() < deadline) {
        tracer_wait(tracer, deadline);
        collect_copies(recorder);
    }
}

static uint32_t kinds_sought(const struct recorder *recorder,
                             const struct recorded_process *process)
{
    const struct thread_context *context = &process->sampler->context;
    bool uses_dac = clr_uses_dac(process->sampler->clr);
    struct finding_means means = {
        .runtime = context->walker.managed.store != 0 || uses_dac,
        .only_dac = uses_dac,
        .windows = PROCESSES_ARE_WINDOWS,
        .time = true,
        .events = process->has_had_exception_events,
        .queries = recorder->wants && recorder->wants->sources[SOURCE_SQL],
        .running_stacks = !context->has_unseen_threads,
        .heap = !process->awaits.is_off && !*process->awaits.failure.message,
        .history = recorder_time(recorder) > GROWTH_WINDOWS * SHORTEST_GROWTH_WINDOW,
        .end = recorder->wants != NULL};
    AUTO(array_release) char *names = finding_kinds_sought(means);
    return tables_add_string(recorder->tables, names);
}

struct process_info recorder_process_info(const struct recorder *recorder,
                                          const struct recorded_process *process)
{
    struct tables *tables = recorder->tables;
    const struct clr *clr = process->sampler->clr;
    return (struct process_info){
        .pid = (uint32_t)clr->target->pid,
        .name = tables_add_string(tables, process->name),
        .runtime = tables_add_string(tables, clr->identity.version),
        .command = tables_add_string(tables, process->command),
        .sampler = tables_add_string(tables, recorder->probes.perf ? "perf" : TRACER_NAME),
        .sought = kinds_sought(recorder, process),
    };
}

void recorder_send_findings(struct recorded_process *process, struct sink *sink)
{
    const struct thread_context *context = &process->sampler->context;
    runtime_view_tell_obstacles(&process->view, context->slot * context->interval_ns, sink);
    diagnoser_send(&process->diagnoser, &process->view.view, sink);
}

static void diagnose(const struct recorder *recorder, struct recorded_process *process)
{
    if (!process->has_had_exception_events)
        process->has_had_exception_events =
            feeds_tell_exceptions(recorder->feeds, process->view.view.pid);
    runtime_view_take(&process->view, process->sampler);
    if (recorder->purpose == RECORDER_CAPTURE && process->view.view.reader)
        memory_meter_poll(&process->memory_meter, &process->sampler->context.walker.managed,
                          hmlenu(process->sampler->threads), &process->view.view.memory);
    process->view.view.awaits = process->awaits.awaits.time ? &process->awaits.awaits : NULL;
    diagnoser_look(&process->diagnoser, &process->view.view, recorder->sink);
    runtime_view_clear_events(&process->view);
}

static void flush_process(struct recorder *recorder, struct recorded_process *process, bool final)
{
    SINK_PUT(recorder->sink, RECORD_PROCESS, .process = recorder_process_info(recorder, process));
    if (process->doze.is_dozing)
        sampler_send(process->sampler, final);
    else
        sampler_flush(process->sampler, final);
    AUTO(heap_release)
    char *note =
        final ? stop_totals_note(&process->sampler->context.stops, recorder->interval_ns) : NULL;
    if (note)
        recorder_note(recorder, process->sampler->clr->target->pid, note);
    gc_watch_flush(&process->sampler->gc, process->sampler->clr->target->pid, recorder->start,
                   recorder->sink);
    recorder_send_findings(process, recorder->sink);
}

static void drop_process(struct recorder *recorder, size_t index)
{
    struct recorded_process *process = &recorder->processes[index];
    pid_t pid = process->sampler->clr->target->pid;
    flush_process(recorder, process, true);
    take_last_events(recorder, pid);
    AUTO(heap_release) char *text = xasprintf("%s (process %d) exited.", process->name, pid);
    recorder_note(recorder, pid, text);
    release_process(process);
    arrdel(recorder->processes, index);
}

static void send_loss(struct recorder *recorder, const char *source, uint64_t count)
{
    pid_t pid =
        arrlenu(recorder->processes) == 1 ? recorder->processes->sampler->clr->target->pid : 0;
    SINK_PUT(recorder->sink, RECORD_LOST,
             .lost = {recorder_time(recorder), count, (uint32_t)pid,
                      tables_add_string(recorder->tables, source)});
}

/* Whether only events would wake us before the next tick. Windows times that wait too coarsely. */
static bool may_wait_for_events(const struct recorder *recorder, uint64_t now)
{
    uint64_t left = recorder->wake_at - MIN(recorder->wake_at, now);
    return !PROCESSES_ARE_WINDOWS && !recorder->fallbacks && left <= EXIT_POLL_PERIOD &&
           left > feeds_pump_period(recorder->feeds);
}

/* False if a signal cut the sleep short, or the tick is still far off. */
static bool sleep_until_tick(struct recorder *recorder)
{
    uint64_t quick_until = 0;
    ARRAY_EACH (process, recorder->processes) {
        uint64_t recycled_at = process->sampler->context.walker.sites.recycled_at;
        quick_until = MAX(quick_until, recycled_at ? recycled_at + QUICK_DRAIN_SPAN : 0);
    }
    uint64_t give_way_at = clock_now() + LONGEST_STEP;
    for (uint64_t now; (now = clock_now()) < recorder->wake_at;) {
        if (now >= give_way_at)
            return false;
        if (now >= quick_until && may_wait_for_events(recorder, now)) {
            enum streams_wait result = feeds_wait(recorder->feeds, recorder->wake_at);
            if (result != STREAMS_READY)
                return result == STREAMS_TIMED_OUT;
            now = clock_now();
        }
        uint64_t longest = recorder->fallbacks ? RUNTIME_SAMPLER_PUMP_PERIOD : LONGEST_STEP;
        longest = MIN(longest, feeds_pump_period(recorder->feeds));
        if (arrlenu(recorder->exits.all))
            longest = MIN(longest, EXIT_POLL_PERIOD);
        uint64_t until =
            MIN(recorder->wake_at, now + (now < quick_until ? QUICK_DRAIN_PERIOD : longest));
        clock_sleep_until(until);
        if (clock_now() < until)
            return false;
        if (until < recorder->wake_at)
            recorder_poll(recorder);
    }
    return true;
}

static void look_for_findings(const struct recorder *recorder, struct recorded_process *process)
{
    uint64_t now = clock_now();
    if (now < process->next_look)
        return;
    uint64_t cpu_before = clock_thread_cpu();
    diagnose(recorder, process);
    uint64_t spent = clock_thread_cpu() - cpu_before;
    uint64_t periods = 1 + MIN(hmlenu(process->sampler->threads) / THREADS_PER_PERIOD, 2);
    if (recorder->has_many)
        periods = PERIODS_AMONG_MANY;
    if (recorder->purpose == RECORDER_CAPTURE)
        process->next_look = now + MAX(periods * LOOK_PERIOD, spent * LOOK_SHARE);
}

/* False if the process has ended. */
static bool tick_process(struct recorder *recorder, struct recorded_process *process, uint64_t slot)
{
    struct sampler *sampler = process->sampler;
    if (recorder->has_many)
        process->awaits.others = process->memory_meter.others = arrlenu(recorder->processes) - 1;
    bool exact = feeds_tell_gcs(recorder->feeds, sampler->clr->target->pid);
    sampler->gc.shortest = exact ? gc_pause_blur(recorder->interval_ns) : 0;
    if (!clr_uses_dac(sampler->clr))
        gc_watch_poll(&sampler->gc, &sampler->context.walker.managed, recorder->start,
                      recorder->sink);
    if (!sampler_tick(sampler, slot))
        return false;
    usage_track_poll(&process->usage, live_target_process(sampler->clr->target),
                     recorder_time(recorder), recorder->tables, recorder->sink);
    look_for_findings(recorder, process);
    process->awaits.is_calm = sampler_is_calm(sampler);
    if (recorder->purpose == RECORDER_CAPTURE && !process->awaits.is_off)
        await_watch_poll(&process->awaits, &sampler->context.walker, &process->view.view,
                         clock_now() + MIN(recorder->interval_ns / 2, LONGEST_HEAP_SLICE));
    return true;
}

/* False if the process has ended. */
static bool tick_unless_dozing(struct recorder *recorder, struct recorded_process *process,
                               uint64_t slot)
{
    if (!recorder->has_many)
        return tick_process(recorder, process, slot);
    uint64_t now = clock_now();
    bool dozes = doze_goes_on(&process->doze, process->sampler, now);
    if (process->feed)
        event_feed_rest(process->feed, dozes);
    if (dozes)
        return true;
    if (!tick_process(recorder, process, slot))
        return false;
    doze_begin_if_still(&process->doze, process->sampler, now);
    process->doze.is_dozing &= !process->awaits.is_looking;
    if (!process->awaits.is_looking && (process->doze.is_dozing || now >= process->next_shedding)) {
        sites_shed(&process->sampler->context.walker.sites);
        process->next_shedding = now + SHEDDING_PERIOD;
    }
    return true;
}

/* One that has ended is dropped by the next step. */
void recorder_catch_up(struct recorder *recorder, struct recorded_process *process)
{
    bool was_dozing = process->doze.is_dozing;
    process->doze.is_dozing = false;
    if (was_dozing && recorder->slots_done > process->sampler->context.slot)
        tick_unless_dozing(recorder, process, recorder->slots_done - 1);
    if (process->feed)
        event_feed_pump(process->feed);
    sampler_flush(process->sampler, false);
}

void recorder_step(struct recorder *recorder, uint64_t slot_limit)
{
    feeds_drop_ended(&recorder->feeds);
    if (!sleep_until_tick(recorder))
        return;
    uint64_t slot = MIN((clock_now() - recorder->start) / recorder->interval_ns, slot_limit - 1);
    uint64_t missed = slot - MIN(slot, recorder->slots_done);
    /* Any thread of a dozing process may wake, or be new. */
    if (recorder->has_many && recorder->probes.perf && arrlenu(recorder->processes))
        perf_expect_brief_threads(recorder->probes.perf);
    collect_copies(recorder);
    if (missed > 2 && missed * recorder->interval_ns > LONGEST_GAP) {
        send_loss(recorder, "intervals", missed);
        ARRAY_EACH (process, recorder->processes)
            if (!process->doze.is_dozing)
                sampler_skip(process->sampler, slot);
    }
    recorder->slots_done = slot + 1;
    /* A short capture would otherwise end before a second look has confirmed anything. */
    if (recorder->slots_done == slot_limit)
        ARRAY_EACH (process, recorder->processes)
            process->next_look = 0;
    for (size_t i = arrlenu(recorder->processes); i-- > 0;)
        if (!tick_unless_dozing(recorder, &recorder->processes[i], slot))
            drop_process(recorder, i);
    ARRAY_EACH (fallback, recorder->fallbacks)
        usage_track_poll(&(*fallback)->usage, &(*fallback)->process, recorder_time(recorder),
                         recorder->tables, recorder->sink);
    submit_traces(recorder);
    feeds_pump(recorder->feeds);
    etw_feed_pump(recorder->etw);
    schedule_tick(recorder);
}

void recorder_step_to_now(struct recorder *recorder, uint64_t slot_limit)
{
    bool is_behind = clock_now() >= recorder->start + recorder_time(recorder);
    if (!is_behind || recorder->slots_done >= slot_limit)
        return;
    recorder->wake_at = 0;
    recorder_step(recorder, slot_limit);
}

void recorder_flush(struct recorder *recorder, bool final)
{
    AUTO(heap_release) char *host = self_host_name();
    SINK_PUT(recorder->sink, RECORD_CAPTURE,
             .capture = {
                 .start_utc_ns = recorder->start_utc_ns,
                 .interval_ns = recorder->interval_ns,
                 .recorder = tables_add_string(recorder->tables, "clrlens " CLRLENS_VERSION),
                 .host = tables_add_string(recorder->tables, host),
                 .cpu_count = host_cpu_count(),
             });
    collect_copies(recorder);
    for (size_t i = arrlenu(recorder->processes); i-- > 0;) {
        struct recorded_process *process = &recorder->processes[i];
        if (!process->doze.is_dozing && !clr_alive(process->sampler->clr)) {
            drop_process(recorder, i);
            continue;
        }
        if (final && diagnoser_suspects_deadlock(&process->diagnoser))
            diagnose(recorder, process);
        flush_process(recorder, process, final);
    }
    ARRAY_EACH (fallback, recorder->fallbacks) {
        if (final)
            fallback_stop(*fallback, recorder_time(recorder));
        fallback_flush(*fallback, recorder->tables, recorder->sink);
    }
    submit_traces(recorder);
    etw_feed_flush(recorder->etw, final ? recorder_time(recorder) : UINT64_MAX);
    if (final)
        feeds_finish(recorder->feeds, recorder_time(recorder));
    else
        feeds_flush(recorder->feeds);
    if (final)
        exits_finish(&recorder->exits);
    if (recorder->perf_lost)
        send_loss(recorder, "perf", recorder->perf_lost);
    recorder->perf_lost = 0;
}

void recorder_trim_tables(struct recorder *recorder)
{
    if (tables_bytes(recorder->tables) < LARGEST_TABLES)
        return;
    AUTO(tables_deinit) struct tables old = *recorder->tables;
    tables_init(recorder->tables);
    recorder->trims++;
    ARRAY_EACH (process, recorder->processes) {
        sampler_move_stacks(process->sampler, &old);
        diagnoser_forget_ids(&process->diagnoser);
        runtime_view_clear_events(&process->view);
        await_watch_forget(&process->awaits);
    }
    ARRAY_EACH (feed, recorder->feeds)
        event_feed_forget_ids(*feed);
}
