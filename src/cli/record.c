#include <ctype.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "capture/lens_writer.h"
#include "cli/capture_file.h"
#include "cli/record_options.h"
#include "cli/target.h"
#include "os/child.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "os/output.h"
#include "recorder/follower.h"
#include "recorder/recorder.h"
#include "report/report.h"
#include "runtime/discover.h"

struct recording {
    const struct record_options *options;
    struct output output;
    struct tables tables;
    struct lens_writer writer;
    struct recorder recorder;
    struct follower follower;
    struct child child;
    uint64_t next_flush, next_progress;
};

static void recording_deinit(struct recording *recording)
{
    follower_deinit(&recording->follower);
    recorder_deinit(&recording->recorder);
    lens_writer_deinit(&recording->writer);
    tables_deinit(&recording->tables);
    output_release(&recording->output);
}

/* NAME-DATE-TIME-PID.lens, where the PID is ours, so that two recordings never share it. */
static char *default_path(const struct record_options *options)
{
    AUTO(dotnet_process_release) struct dotnet_process process = {0};
    const char *subject = options->target ? options->target : options->command[0];
    if (options->target && dotnet_process_read(target_pid(subject), &process))
        subject = process.name;
    char name[48], date[32];
    snprintf(name, sizeof name, "%s", path_file_name(subject));
    for (char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter))
            *letter = '_';
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime(&(time_t){time(NULL)}));
    char *path = xasprintf("%s-%s-%d.lens", name, date, getpid());
    for (int copy = 2; access(path, F_OK) == 0; copy++) {
        free(path);
        path = xasprintf("%s-%s-%d-%d.lens", name, date, getpid(), copy);
    }
    return path;
}

static void draw_progress(struct recording *recording)
{
    enum { WIDTH = 24 };
    const struct recorder *recorder = &recording->recorder;
    uint64_t limit = recording->options->slot_limit;
    if (clock_now() < recording->next_progress)
        return;
    recording->next_progress = clock_now() + 200 * MILLISECOND;
    size_t threads = 0;
    ARRAY_EACH (process, recorder->processes)
        threads += hmlenu(process->sampler->threads);
    ARRAY_EACH (fallback, recorder->fallbacks)
        threads += (size_t)MAX(process_status_number(&(*fallback)->process, "Threads"), 0);
    char bar[WIDTH + 4] = "";
    int filled = (int)(recorder->slots_done * WIDTH / limit);
    if (limit != UINT64_MAX)
        snprintf(bar, sizeof bar, "[%-*.*s] ", WIDTH, filled, "########################");
    fprintf(stderr, "\r\033[KRecording %s%.1f s, %zu threads (Ctrl-C ends it)", bar,
            (double)recorder_time(recorder) / SECOND, threads);
}

static void erase_progress(const struct recording *recording)
{
    if (recording->next_progress && recording->next_progress != UINT64_MAX)
        fputs("\r\033[K", stderr);
}

static void warn_and_note(struct recording *recording, const char *text)
{
    erase_progress(recording);
    cli_warn("%s", text);
    recorder_note(&recording->recorder, 0, text);
}

static void add_followed_processes(struct recording *recording)
{
    struct follower *follower = &recording->follower;
    if (!follower->name && !follower->ancestor)
        return;
    AUTO(array_release)
    struct clr **attached = follower_scan(follower, !recording->recorder.start);
    ARRAY_EACH (clr, attached) {
        struct refusal refusal = {.pid = (*clr)->process.pid};
        if (!recorder_add(&recording->recorder, *clr, &refusal.error))
            arrput(follower->refused, refusal);
    }
    ARRAY_EACH (refusal, follower->refused)
        if (!recorder_add_fallback(&recording->recorder, refusal->pid, &refusal->error))
            follower->refusal = refusal->error;
    ARRAY_CLEAR(follower->refused);
    if (recording->recorder.start && follower->refusal.message[0]) {
        warn_and_note(recording, follower->refusal.message);
        follower->refusal.message[0] = 0;
    }
}

static bool add_process(struct recording *recording, pid_t pid, struct error *err)
{
    struct attach_failure failure;
    struct clr *clr = clr_attach(pid, &failure);
    if (!clr)
        *err = failure.error;
    if (clr && recorder_add(&recording->recorder, clr, err))
        return true;
    return (clr || fallback_applies(failure.kind)) &&
           recorder_add_fallback(&recording->recorder, pid, err);
}

/* Waits until something that is followed can be recorded. */
static bool await_first_process(struct recording *recording, struct error *err)
{
    const char *command = recording->follower.ancestor ? recording->options->command[0] : NULL;
    for (;; clock_sleep_until(clock_now() + MILLISECOND)) {
        add_followed_processes(recording);
        if (recording->recorder.start)
            return true;
        if (recording->follower.refusal.message[0])
            return error_set(err, "%s", recording->follower.refusal.message);
        if (interrupt_seen())
            return error_set(err, "interrupted before anything was recorded");
        if (command && child_has_ended(&recording->child)) {
            AUTO(heap_release) char *end = child_describe_end(&recording->child);
            return error_set(err, "nothing was recorded: %s %s before any .NET process was seen",
                             command, end);
        }
    }
}

static bool wait_out_delay(struct recording *recording, struct error *err)
{
    uint64_t end = clock_now() + recording->options->delay_ns;
    while (clock_now() < end && !interrupt_seen() &&
           !(recording->child.pid && child_has_ended(&recording->child)))
        clock_sleep_until(MIN(end, clock_now() + 50 * MILLISECOND));
    return !interrupt_seen() || error_set(err, "interrupted before anything was recorded");
}

static bool start_on_command(struct recording *recording, struct error *err)
{
    if (!child_start(&recording->child, recording->options->command, err))
        return false;
    recording->follower.ancestor = recording->child.pid;
    return wait_out_delay(recording, err) && await_first_process(recording, err);
}

static bool start_on_target(struct recording *recording, struct error *err)
{
    const struct record_options *options = recording->options;
    bool follow = options->all && !target_pid(options->target);
    AUTO(array_release) pid_t *pids = target_resolve(options->target, options->all, err);
    if ((!pids && !follow) || !wait_out_delay(recording, err))
        return false;
    if (follow && !pids && !options->command)
        cli_warn("waiting for a .NET process named '%s' to start", options->target);
    recording->follower.name = follow ? options->target : NULL;
    /* With --all, the command may be what starts the first match. */
    bool command_first = options->command && !pids;
    return (!command_first || child_start(&recording->child, options->command, err)) &&
           (follow ? await_first_process(recording, err) : add_process(recording, pids[0], err)) &&
           (!options->command || command_first ||
            child_start(&recording->child, options->command, err));
}

static bool write_chunk(struct recording *recording, const char *end_reason, struct error *err)
{
    struct recorder *recorder = &recording->recorder;
    recorder_flush(recorder, end_reason != NULL);
    if (end_reason)
        SINK_PUT(
            recorder->sink, RECORD_END,
            .end = {recorder_time(recorder), 0, tables_add_string(recorder->tables, end_reason)});
    lens_writer_flush(&recording->writer);
    recorder_trim_tables(recorder);
    return output_publish(&recording->output, err);
}

/* NULL while the recording goes on. */
static const char *reason_to_end(struct recording *recording)
{
    const struct record_options *options = recording->options;
    if (interrupt_seen())
        return "interrupted";
    if (recording->recorder.slots_done >= options->slot_limit)
        return "time limit";
    if (options->command && !options->keep && child_has_ended(&recording->child))
        return "command ended";
    bool following = recording->follower.name || recording->follower.ancestor;
    bool any = arrlenu(recording->recorder.processes) || arrlenu(recording->recorder.fallbacks);
    return following || any ? NULL : "target exited";
}

static void report_command(struct recording *recording)
{
    const char *name = recording->options->command[0];
    if (!child_has_ended(&recording->child)) {
        if (!interrupt_seen())
            cli_warn("%s is still running, as process %d", name, recording->child.pid);
    } else if (recording->child.status) {
        AUTO(heap_release) char *end = child_describe_end(&recording->child);
        AUTO(heap_release) char *text = xasprintf("%s %s", name, end);
        warn_and_note(recording, text);
    }
}

static bool sample_until_end(struct recording *recording, struct error *err)
{
    struct recorder *recorder = &recording->recorder;
    if (!recorder->probes.perf && recorder->processes) {
        AUTO(heap_release)
        char *text = xasprintf("Sampled with ptrace, which stops each running thread for some "
                               "microseconds, because perf is not available (%s).",
                               recorder->perf_failure.message);
        recorder_note(recorder, 0, text);
    }
    if (!isatty(STDERR_FILENO))
        recording->next_progress = UINT64_MAX;
    recording->next_flush = clock_now() + 200 * MILLISECOND;
    const char *reason;
    while (!(reason = reason_to_end(recording))) {
        recorder_step(recorder, recording->options->slot_limit);
        add_followed_processes(recording);
        draw_progress(recording);
        if (clock_now() < recording->next_flush)
            continue;
        recording->next_flush = clock_now() + SECOND - MIN(recorder->interval_ns, SECOND / 2);
        if (!write_chunk(recording, NULL, err)) {
            erase_progress(recording);
            return recording->output.temporary
                       ? false
                       : error_wrap(err, "the recording ends here, and what was written is kept");
        }
    }
    erase_progress(recording);
    if (recording->options->command)
        report_command(recording);
    return write_chunk(recording, reason, err);
}

static bool record(const struct record_options *options, const char *path, struct error *err)
{
    AUTO(recording_deinit) struct recording recording = {.options = options};
    tables_init(&recording.tables);
    if (!output_open(&recording.output, path, err))
        return false;
    lens_writer_init(&recording.writer, &recording.tables, recording.output.file);
    interrupt_watch();
    recorder_init(&recording.recorder, &recording.tables, &recording.writer.sink,
                  options->interval_ns, RECORDER_CAPTURE);
    return (options->target ? start_on_target(&recording, err)
                            : start_on_command(&recording, err)) &&
           sample_until_end(&recording, err);
}

static bool present(const struct record_options *options, const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    AUTO(capture_deinit) struct capture capture;
    capture_init(&capture);
    if (!capture_file_load(path, &capture, err))
        return false;
    report_print_summary(&capture, stdout);
    putchar('\n');
    text_print(stdout, "Capture: %s\n", path);
    if (options->no_report)
        return true;
    AUTO(heap_release)
    char *page = text_ends_with(path, ".lens") ? path_with_extension(path, ".html")
                                               : xasprintf("%s.html", path);
    if (!report_write_html(&capture, NULL, page, err))
        return false;
    text_print(stdout, "Report:  %s\n", page);
    return true;
}

static enum exit_status run(int argc, char **argv, struct error *err)
{
    struct record_options options;
    if (!record_options_parse(argc, argv, &options, err))
        return EXIT_USAGE;
    AUTO(heap_release)
    char *path = options.output ? xstrdup(options.output) : default_path(&options);
    return record(&options, path, err) && present(&options, path, err) ? EXIT_DONE : EXIT_FAILED;
}

const struct command record_command = {
    .name = "record",
    .purpose = "sample every thread for a while; write a capture and a report",
    .help =
        "Usage: clrlens record TARGET [--all] [OPTIONS]\n"
        "       clrlens record [OPTIONS] -- COMMAND...\n"
        "       clrlens record TARGET [--all] [--keep] [OPTIONS] -- COMMAND...\n"
        "\n"
        "Samples every thread of TARGET, a PID or a name; or launches COMMAND and samples it and\n"
        "its .NET children. With both, COMMAND only drives TARGET, and the recording ends with "
        "it.\n"
        "Ctrl-C ends a recording and keeps it.\n"
        "\n"
        "  --interval 10ms   the time between two samples of a thread\n"
        "  --duration 10s    how long to record (with COMMAND: until it ends)\n"
        "  --samples N       or: how many intervals\n"
        "  --delay 0s        wait this long first\n"
        "  --all             take every process of that name, also those that start later\n"
        "  --keep            go on after COMMAND has ended\n"
        "  -o FILE.lens      the capture; the report is written beside it, as FILE.html\n"
        "  --no-report       write no report\n",
    .run = run,
};
