#include "cli/watcher.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "os/output.h"
#include "os/own_log.h"
#include "trigger/health.h"

#define WATCHER_OF(pointer, member)                                                                \
    ((struct watcher *)((char *)(pointer)-offsetof(struct watcher, member)))

/* Shorter chunks would spend more of the ring on repeating names. */
#define FLUSH_PERIOD SECOND
#define LARGEST_PERIOD (256 * KILOBYTE)

/* After SOURCE has ended, its last events and its cause of death are still on their way. */
#define SHORTEST_LINGER (250 * MILLISECOND)
#define LONGEST_LINGER (3 * SECOND)

#define HOOK_PATIENCE (60 * SECOND)
#define HOOK_PATIENCE_IF_INTERRUPTED (5 * SECOND)

enum { MOST_WARNINGS = 10 };

uint64_t watcher_time(const struct watcher *watcher)
{
    uint64_t start = watcher->source.recorder.start;
    return watcher->end_reason || !start ? watcher->end_ns : clock_now() - start;
}

static void warn(struct source *source, const char *text)
{
    struct watcher *watcher = WATCHER_OF(source, source);
    cli_warn("%s", text);
    if (arrlenu(watcher->warnings) == MOST_WARNINGS) {
        free(watcher->warnings->text);
        arrdel(watcher->warnings, 0);
    }
    arrput(watcher->warnings, ((struct warning){time(NULL), xstrdup(text)}));
}

static void count_loss(struct watcher *watcher, const char *source, uint64_t count)
{
    ARRAY_EACH (total, watcher->losses) {
        if (strcmp(total->source, source) == 0) {
            total->count += count;
            return;
        }
    }
    arrput(watcher->losses, ((struct loss_total){xstrdup(source), count}));
}

static void tap(struct sink *self, const struct record *record)
{
    struct watcher *watcher = WATCHER_OF(self, tap);
    watcher->writer.sink.put(&watcher->writer.sink, record);
    if (record->type == RECORD_SAMPLE)
        return;
    if (record->type == RECORD_PROCESS)
        watcher->last_pid = record->process.pid;
    if (record->type == RECORD_LOST)
        count_loss(watcher, tables_string(&watcher->tables, record->lost.source),
                   record->lost.count);
    watcher->triggers.sink.put(&watcher->triggers.sink, record);
}

static bool accepts(struct trigger_listener *self, enum trigger_kind kind, uint64_t time_ns)
{
    const struct watcher *watcher = WATCHER_OF(self, listener);
    return !watcher->stop_requested && schedule_accepts(&watcher->schedule, kind, time_ns);
}

static void fire(struct trigger_listener *self, const struct occasion *occasion)
{
    schedule_add_occasion(&WATCHER_OF(self, listener)->schedule, occasion);
    if (occasion->trigger->unasked)
        cli_warn("saving the ring: %s", occasion->detail);
    else
        cli_warn("'%s' fired: %s", occasion->trigger->text, occasion->detail);
}

/* A capture should say why events are missing, long after the first note of it was dropped. */
static void repeat_troubles(struct watcher *watcher)
{
    const struct ring *ring = &watcher->ring;
    if (ring->end - watcher->troubles_position < ring->capacity * 3 / 4)
        return;
    watcher->troubles_position = ring->end;
    ARRAY_EACH (text, watcher->source.troubles)
        recorder_note(&watcher->source.recorder, 0, *text);
}

static void flush(struct watcher *watcher, bool final)
{
    struct recorder *recorder = &watcher->source.recorder;
    repeat_troubles(watcher);
    if (watcher->ring.refused)
        SINK_PUT(recorder->sink, RECORD_LOST,
                 .lost = {watcher_time(watcher), watcher->ring.refused, 0,
                          tables_add_string(recorder->tables, "oversized chunks")});
    watcher->ring.refused = 0;
    recorder_flush(recorder, final);
    lens_writer_flush(&watcher->writer);
    recorder_trim_tables(recorder);
    watcher->flushed_at = clock_now();
    watcher->ring.time_ns = watcher_time(watcher) / recorder->interval_ns * recorder->interval_ns;
}

/* Whether some process has ended, of which it is not yet known whether it crashed. */
static bool is_ending(const struct watcher *watcher)
{
    return exits_are_pending(&watcher->source.recorder.exits);
}

static bool flush_is_due(const struct watcher *watcher)
{
    /* With a long interval, it is a flush that finds a process gone. */
    uint64_t period = is_ending(watcher) ? 5 * TRIGGER_POLL_PERIOD : FLUSH_PERIOD;
    return clock_now() >= watcher->flushed_at + period ||
           arrlenu(watcher->writer.chunk) >= MIN(LARGEST_PERIOD, watcher->ring.capacity / 2);
}

static void start_saving(struct watcher *watcher)
{
    const struct planned_save *save = &watcher->save;
    struct recorder *recorder = &watcher->source.recorder;
    if (!watcher->end_reason)
        flush(watcher, false);
    const char *folder = save->folder ? save->folder : watcher->folder;
    struct error ignored; /* the saver will say what is wrong */
    free(folder_prepare(folder, &ignored));
    char *path = source_capture_path(folder, watcher->subject, watcher->last_capture);
    const char *reasons[] = {
        [SAVE_TRIGGER] = watcher_time(watcher) < save->due_ns && !watcher->end_reason
                             ? "trigger; cut early, as the ring was filling fast"
                             : "trigger",
        [SAVE_CRASH] = "crash",
        [SAVE_COMMAND] = "saved",
        [SAVE_STOP] = "stopped",
        [SAVE_END] = watcher->end_reason,
    };
    const struct ring *ring = &watcher->ring;
    uint64_t now_ns = clock_now() - recorder->start;
    uint64_t end_ns = MAX(watcher_time(watcher), recorder_time(recorder));
    ARRAY_EACH (occasion, save->occasions)
        end_ns = MAX(end_ns, occasion->time_ns);
    watcher->saver = (struct saver){
        .ring = &watcher->ring,
        .end = ring->end,
        .size = ring->end - ring->oldest,
        .end_ns = end_ns,
        .end_utc_ns = clock_read(CLOCK_REALTIME) - now_ns + end_ns,
        .interval_ns = recorder->interval_ns,
        .reason = reasons[save->cause],
        .occasions = save->occasions,
        .capture_path = path,
        .report_path = path_with_extension(path, ".html"),
        .retention = &watcher->retention,
        .requested = save->cause == SAVE_COMMAND || save->cause == SAVE_STOP,
        .in_use = hooks_files_in_use(&watcher->hooks),
    };
    watcher->saving = true;
    saver_start(&watcher->saver);
}

static void announce_capture(struct watcher *watcher)
{
    const struct saver *saver = &watcher->saver;
    const struct occasion *first = watcher->save.occasions;
    text_print(stdout, "Capture: %s\n", saver->capture_path);
    if (saver->report_written)
        text_print(stdout, "Report:  %s\n", saver->report_path);
    fflush(stdout);
    watcher->captures++;
    free(watcher->last_capture);
    watcher->last_capture = xstrdup(saver->capture_path);
    if (first && !watcher->end_reason) {
        AUTO(heap_release)
        char *text = xasprintf("Earlier, '%s' fired, and was saved as %s.", first->trigger->text,
                               path_file_name(saver->capture_path));
        recorder_note(&watcher->source.recorder, 0, text);
    }
    const char *command = watcher->save.cause == SAVE_COMMAND ? "save" : "stop";
    struct hook_facts facts = {
        .capture = saver->capture_path,
        .report = saver->report_written ? saver->report_path : "",
        .trigger = first ? first->trigger->text : command,
        .pid = first && first->pid ? first->pid : watcher->last_pid,
    };
    struct error failure;
    if (!hooks_run(&watcher->hooks, &facts, &failure))
        warn(&watcher->source, failure.message);
}

/* Whether someone can still ask for a ring that could not be written at the end. */
static bool can_keep_ring(const struct watcher *watcher)
{
    return watcher->options->name && !interrupt_seen() && !watcher->stop_requested;
}

static void finish_saving(struct watcher *watcher)
{
    struct saver *saver = &watcher->saver;
    struct planned_save *save = &watcher->save;
    ARRAY_EACH (notice, saver->notices)
        warn(&watcher->source, *notice);
    if (saver->capture_written)
        announce_capture(watcher);
    watcher->save_failure = saver->report_written ? (struct error){0} : saver->error;
    if (!saver->report_written && (!watcher->end_reason || can_keep_ring(watcher))) {
        AUTO(heap_release)
        char *text = xasprintf("%s. The ring is kept%s", saver->error.message,
                               watcher->end_reason ? ", until 'clrlens save' or 'clrlens stop'"
                                                   : ", and watching goes on");
        warn(&watcher->source, text);
    }
    schedule_settle(&watcher->schedule, save, saver->report_written, watcher_time(watcher));
    char *reply = watcher_describe_save(saver);
    if (save->cause == SAVE_STOP && saver->report_written && !watcher->stop_requested) {
        watcher->stop_requested = true;
        watcher->stopper = save->caller;
        watcher->stop_reply = reply;
        save->caller = -1;
    } else {
        control_answer(&save->caller, reply);
        free(reply);
    }
    planned_save_release(save);
    saver_deinit(saver);
    watcher->saving = false;
}

static void collect_hooks(struct watcher *watcher)
{
    for (struct error failure; !hooks_collect(&watcher->hooks, &failure);)
        warn(&watcher->source, failure.message);
}

static void do_chores(struct watcher *watcher)
{
    if (clock_now() < watcher->next_chores)
        return;
    watcher->next_chores = clock_now() + TRIGGER_POLL_PERIOD * 3 / 4;
    watcher_serve(watcher);
    collect_hooks(watcher);
    if (watcher->saving && saver_has_finished(&watcher->saver))
        finish_saving(watcher);
    if (!watcher->saving && schedule_take(&watcher->schedule, watcher_time(watcher),
                                          watcher->end_reason != NULL, &watcher->save))
        start_saving(watcher);
}

/* Lets `start` return. */
static bool leave_terminal(struct watcher *watcher, struct error *err)
{
    if (watcher->ready_pipe < 0)
        return true;
    watcher->log = xasprintf("%s/clrlens-%s.log", watcher->folder, watcher->options->name);
    AUTO(fd_release)
    int log = open(watcher->log,
                   O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (log < 0)
        return error_errno(err, "cannot write %s", watcher->log);
    text_print(stdout, "Recorder '%s' runs as process %d. Its captures and its log go to %s\n",
               watcher->options->name, getpid(), watcher->folder);
    fflush(stdout);
    AUTO(fd_release) int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    AUTO(fd_release) int ready = watcher->ready_pipe;
    watcher->ready_pipe = -1;
    return write(ready, "", 1) == 1 || error_set(err, "'clrlens start' ended before we were live");
}

/* Warns of each trigger that cannot fire. It is an error only if none can, and no process that
 * starts later could change that. */
static bool check_triggers_can_fire(struct watcher *watcher, struct error *err)
{
    bool any_can = watcher->source.awaits_start;
    ARRAY_EACH (armed, watcher->triggers.all)
        any_can |= trigger_health(&watcher->triggers, armed).state != SOURCE_OFF;
    ARRAY_EACH (armed, watcher->triggers.all) {
        struct trigger_health health = trigger_health(&watcher->triggers, armed);
        if (health.state != SOURCE_OFF)
            continue;
        struct error problem;
        error_set(any_can ? &problem : err, "'%s' can never fire: %s", armed->trigger->text,
                  health.detail);
        if (!any_can)
            return false;
        warn(&watcher->source, problem.message);
        armed->warned_of = true;
    }
    return true;
}

static bool check_arming(struct watcher *watcher, struct error *err)
{
    if (watcher->armed || (!watcher->live && source_is_starting(&watcher->source)))
        return true;
    if (!watcher->live && !is_ending(watcher) && !check_triggers_can_fire(watcher, err))
        return false;
    bool all_live = true, any_live = !watcher->triggers.all;
    ARRAY_EACH (armed, watcher->triggers.all) {
        enum source_state state = trigger_health(&watcher->triggers, armed).state;
        bool is_live = state == SOURCE_LIVE || state == SOURCE_SILENT;
        all_live &= is_live || state == SOURCE_OFF;
        any_live |= is_live;
    }
    all_live &= any_live;
    source_warn_of_events(&watcher->source);
    if (!watcher->live && !watcher->options->triggers)
        cli_warn("no trigger is set (--on), so the ring is saved on %s, and when the target ends",
                 watcher->options->in_background ? "'clrlens save' or 'clrlens stop'" : "Ctrl-C");
    watcher->armed = all_live;
    if (all_live)
        fputs("armed\n", stderr);
    watcher->live = true;
    return source_drive(&watcher->source, err) && leave_terminal(watcher, err);
}

static void check_health(struct watcher *watcher)
{
    if (!watcher->live || clock_now() < watcher->next_health_check)
        return;
    watcher->next_health_check = clock_now() + SECOND / 2;
    if (watcher->log)
        own_log_trim(watcher->retention.log_limit);
    source_warn_of_events(&watcher->source);
    ARRAY_EACH (armed, watcher->triggers.all) {
        if (trigger_source(armed->trigger))
            continue;
        struct trigger_health health = trigger_health(&watcher->triggers, armed);
        bool troubled = health.state != SOURCE_LIVE && health.state != SOURCE_STARTING;
        if (troubled && !armed->warned_of) {
            AUTO(heap_release)
            char *text = xasprintf("'%s': %s", armed->trigger->text, health.detail);
            warn(&watcher->source, text);
        }
        armed->warned_of = troubled;
    }
}

static void record_a_moment(struct watcher *watcher)
{
    struct source *source = &watcher->source;
    uint64_t latest = clock_now() + TRIGGER_POLL_PERIOD;
    if (source->recorder.wake_at <= latest) {
        recorder_step(&source->recorder, UINT64_MAX);
    } else {
        clock_sleep_until(latest);
        recorder_poll(&source->recorder);
    }
    source_follow(source);
    if (flush_is_due(watcher))
        flush(watcher, false);
}

/* NULL while the recording goes on. */
static const char *reason_to_end(struct watcher *watcher)
{
    if (watcher->stop_requested || schedule_is_complete(&watcher->schedule))
        return "stopped";
    const char *reason = source_end(&watcher->source);
    if (!reason || interrupt_seen())
        return reason;
    if (!watcher->source_ended_at)
        watcher->source_ended_at = clock_now();
    uint64_t linger = is_ending(watcher) ? LONGEST_LINGER : SHORTEST_LINGER;
    return clock_now() > watcher->source_ended_at + linger ? reason : NULL;
}

/* The ring is kept if the user ended the recording, or if there is no trigger to ask for it. */
static void end_recording(struct watcher *watcher, const char *reason)
{
    struct schedule *schedule = &watcher->schedule;
    bool by_itself = !watcher->stop_requested && !schedule_is_complete(schedule);
    watcher->end_ns = watcher_time(watcher);
    watcher->end_reason = reason;
    if (by_itself)
        source_report_command(&watcher->source);
    if (watcher->source.recorder.start)
        flush(watcher, true);
    bool covered = arrlenu(schedule->planned) || (watcher->saving && watcher->save.occasions);
    if (by_itself && !covered && (interrupt_seen() || !watcher->options->triggers))
        schedule_add(schedule, (struct planned_save){.cause = SAVE_END, .caller = -1});
    else if (by_itself && !covered)
        cli_warn("%s%s", reason,
                 watcher->captures ? "" : "; no trigger fired, so nothing is saved");
    if (!watcher->saving)
        watcher->save_failure.message[0] = 0;
    source_deinit(&watcher->source);
}

static bool watch(struct watcher *watcher, struct error *err)
{
    struct source *source = &watcher->source;
    if (!source_open(source, err) || (source->awaits_start && !leave_terminal(watcher, err)))
        return false;
    while (!source->recorder.start && !watcher->stop_requested) {
        if (!source_await(source, err))
            return false;
        do_chores(watcher);
    }
    watcher->flushed_at = clock_now();
    const char *reason;
    while (!(reason = reason_to_end(watcher))) {
        do_chores(watcher);
        triggers_poll(&watcher->triggers);
        if (!check_arming(watcher, err))
            return false;
        check_health(watcher);
        record_a_moment(watcher);
    }
    end_recording(watcher, reason);
    for (;; clock_sleep_until(watcher->next_chores)) {
        do_chores(watcher);
        bool failed = watcher->save_failure.message[0];
        if (!watcher->saving && !arrlenu(watcher->schedule.planned) &&
            !(failed && can_keep_ring(watcher)))
            return !failed || error_set(err, "%s", watcher->save_failure.message);
    }
}

static void await_hooks(struct watcher *watcher)
{
    bool interrupted = interrupt_seen();
    uint64_t deadline = clock_now() + (interrupted ? HOOK_PATIENCE_IF_INTERRUPTED : HOOK_PATIENCE);
    while (arrlenu(watcher->hooks.running) && clock_now() < deadline &&
           interrupted == interrupt_seen()) {
        clock_sleep_until(clock_now() + TRIGGER_POLL_PERIOD);
        collect_hooks(watcher);
    }
    ARRAY_EACH (hook, watcher->hooks.running)
        cli_warn("--exec is still running, as process %d", hook->child.pid);
}

static void watcher_deinit(struct watcher *watcher)
{
    while (watcher->saving && !saver_has_finished(&watcher->saver))
        clock_sleep_until(clock_now() + TRIGGER_POLL_PERIOD);
    if (watcher->saving)
        finish_saving(watcher);
    triggers_deinit(&watcher->triggers);
    if (!watcher->end_reason)
        source_deinit(&watcher->source);
    lens_writer_deinit(&watcher->writer);
    tables_deinit(&watcher->tables);
    ring_deinit(&watcher->ring);
    schedule_deinit(&watcher->schedule);
    /* The name is free by the time that `stop` returns. */
    control_close(&watcher->control);
    control_answer(&watcher->stopper, watcher->stop_reply);
    await_hooks(watcher);
    hooks_deinit(&watcher->hooks);
    retention_deinit(&watcher->retention);
    ARRAY_EACH (total, watcher->losses)
        free(total->source);
    arrfree(watcher->losses);
    ARRAY_EACH (warning, watcher->warnings)
        free(warning->text);
    arrfree(watcher->warnings);
    free(watcher->stop_reply);
    free(watcher->last_capture);
    free(watcher->log);
    free(watcher->subject);
    free(watcher->folder);
}

bool watcher_run(const struct watch_options *options, int ready_pipe, struct error *err)
{
    /* Left to itself, malloc raises this threshold, and then keeps large blocks that were freed. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    AUTO(watcher_deinit)
    struct watcher watcher = {
        .options = options,
        .subject = source_subject(&options->source),
        .ready_pipe = ready_pipe,
        .tap = {tap},
        .listener = {accepts, fire},
        .schedule = {.ring = &watcher.ring,
                     .after_ns = options->after_ns,
                     .cooldown_ns = options->cooldown_ns,
                     .count = options->count},
        .hooks.command = options->exec,
        .control.listener = -1,
        .stopper = -1,
    };
    watcher.retention = watch_options_retention(options, watcher.subject);
    interrupt_watch();
    tables_init(&watcher.tables);
    source_init(&watcher.source, &options->source, &watcher.tables, &watcher.tap, warn);
    if (!ring_init(&watcher.ring, options->buffer_size, err))
        return error_wrap(err, "--buffer");
    lens_writer_init_ring(&watcher.writer, &watcher.tables, &watcher.ring);
    return (!options->name || control_listen(&watcher.control, options->name, err)) &&
           triggers_init(&watcher.triggers, options->triggers, options->hold_ns,
                         &watcher.source.recorder, &watcher.listener, err) &&
           (watcher.folder = folder_prepare(options->folder, err)) && watch(&watcher, err);
}
