#include "cli/source.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/target.h"
#include "clr/discover.h"
#include "os/clock.h"
#include "os/interrupt.h"

void source_init(struct source *source, const struct source_options *options, struct tables *tables,
                 struct sink *sink, void (*warn)(struct source *self, const char *text))
{
    *source = (struct source){.options = options, .warn = warn};
    recorder_init(&source->recorder, tables, sink, options->interval_ns, RECORDER_CAPTURE);
    source->recorder.wants = &options->wants;
    source->recorder.spares_target = options->spares_target;
    source->recorder.exits.child = &source->child;
}

void source_deinit(struct source *source)
{
    strings_release(&source->troubles);
    follower_deinit(&source->follower);
    recorder_deinit(&source->recorder);
}

static void warn_and_note(struct source *source, const char *text)
{
    source->warn(source, text);
    recorder_note(&source->recorder, 0, text);
}

static bool is_following(const struct source *source)
{
    return source->follower.name || source->follower.ancestor;
}

void source_follow(struct source *source)
{
    struct follower *follower = &source->follower;
    if (!is_following(source))
        return;
    AUTO(array_release) struct clr **attached = follower_scan(follower, !source->recorder.start);
    ARRAY_EACH (clr, attached) {
        struct refusal refusal = {.pid = (*clr)->target->pid};
        if (!recorder_add(&source->recorder, *clr, &refusal.error))
            arrput(follower->refused, refusal);
    }
    ARRAY_EACH (refusal, follower->refused)
        if (!recorder_add_fallback(&source->recorder, refusal->pid, &refusal->error))
            follower->refusal = refusal->error;
    ARRAY_CLEAR(follower->refused);
    if (source->recorder.start && follower->refusal.message[0]) {
        warn_and_note(source, follower->refusal.message);
        follower->refusal.message[0] = 0;
    }
}

static bool add_process(struct source *source, pid_t pid, struct error *err)
{
    struct attach_failure failure;
    struct clr *clr = clr_attach(pid, &failure);
    if (!clr)
        *err = failure.error;
    if (clr && recorder_add(&source->recorder, clr, err))
        return true;
    return (clr || fallback_applies(failure.kind)) &&
           recorder_add_fallback(&source->recorder, pid, err);
}

bool source_await(struct source *source, struct error *err)
{
    source_follow(source);
    if (source->recorder.start)
        return true;
    if (source->follower.refusal.message[0])
        return error_set(err, "%s", source->follower.refusal.message);
    if (interrupt_seen())
        return error_set(err, "interrupted before anything was recorded");
    if (source->follower.ancestor && child_has_ended(&source->child)) {
        AUTO(heap_release) char *end = child_describe_end(&source->child);
        return error_set(err, "nothing was recorded: %s %s before any .NET process was seen",
                         source->options->command[0], end);
    }
    clock_sleep_until(clock_now() + MILLISECOND);
    return true;
}

static bool wait_out_delay(struct source *source, struct error *err)
{
    uint64_t end = clock_now() + source->options->delay_ns;
    while (clock_now() < end && !interrupt_seen() &&
           !(source->child.pid && child_has_ended(&source->child)))
        clock_sleep_until(MIN(end, clock_now() + 50 * MILLISECOND));
    return !interrupt_seen() || error_set(err, "interrupted before anything was recorded");
}

bool source_is_starting(const struct source *source)
{
    ARRAY_EACH (feed, source->recorder.feeds) {
        AUTO(array_release) struct source_health *all = event_feed_health(*feed);
        ARRAY_EACH (health, all)
            if (health->state == SOURCE_STARTING && !event_feed_is_finished(*feed))
                return true;
    }
    return false;
}

/* A heap text, or NULL if all is well. What has one cause has one text. */
static char *describe_trouble(pid_t pid, const struct source_health *health)
{
    switch (health->state) {
    case SOURCE_OFF:
        return xasprintf("events of process %d cannot be recorded: %s", pid, health->detail);
    case SOURCE_UNANSWERED:
        return xasprintf("events of process %d are missing for now: %s", pid, health->detail);
    case SOURCE_SILENT:
        return xasprintf("'%s' has never reported in process %d: %s", health->name, pid,
                         health->detail);
    case SOURCE_DISARMED:
        return xasprintf("'%s' is switched off for now in process %d: %s", health->name, pid,
                         health->detail);
    default:
        return NULL;
    }
}

static bool holds(char *const *texts, const char *wanted)
{
    ARRAY_EACH (text, texts)
        if (strcmp(*text, wanted) == 0)
            return true;
    return false;
}

static void add_trouble(struct source *source, char ***troubles, const char *text)
{
    if (holds(*troubles, text))
        return;
    if (!holds(source->troubles, text))
        source->warn(source, text);
    arrput(*troubles, xstrdup(text));
}

void source_warn_of_events(struct source *source)
{
    char **troubles = NULL;
    ARRAY_EACH (fallback, source->recorder.fallbacks)
        if (!(*fallback)->sampler)
            add_trouble(source, &troubles, (*fallback)->explanation);
    ARRAY_EACH (feed, source->recorder.feeds) {
        AUTO(array_release)
        struct source_health *all = event_feed_is_finished(*feed) ? NULL : event_feed_health(*feed);
        ARRAY_EACH (health, all) {
            AUTO(heap_release) char *text = describe_trouble(event_feed_pid(*feed), health);
            if (text)
                add_trouble(source, &troubles, text);
        }
    }
    strings_release(&source->troubles);
    source->troubles = troubles;
}

bool source_drive(struct source *source, struct error *err)
{
    char **command = source->options->command;
    return !command || source->child.pid || child_start(&source->child, command, err);
}

static bool open_command(struct source *source, struct error *err)
{
    if (!child_start(&source->child, source->options->command, err))
        return false;
    source->follower.ancestor = source->child.pid;
    return wait_out_delay(source, err);
}

static bool open_target(struct source *source, struct error *err)
{
    const struct source_options *options = source->options;
    bool follow = options->all && !target_pid(options->target);
    AUTO(array_release) pid_t *pids = target_resolve(options->target, options->all, err);
    if ((!pids && !follow) || !wait_out_delay(source, err))
        return false;
    if (!follow)
        return add_process(source, pids[0], err);
    source->follower.name = options->target;
    source->awaits_start = !pids && !options->command;
    if (source->awaits_start) {
        AUTO(heap_release)
        char *text = xasprintf("waiting for a .NET process named '%s' to start", options->target);
        source->warn(source, text);
    }
    /* The command may be what starts the first match. */
    return pids || source_drive(source, err);
}

bool source_open(struct source *source, struct error *err)
{
    return source->options->target ? open_target(source, err) : open_command(source, err);
}

const char *source_end(struct source *source)
{
    if (interrupt_seen())
        return "interrupted";
    if (source->child.pid && child_has_ended(&source->child) && !source->options->keep)
        return "command ended";
    bool any = arrlenu(source->recorder.processes) || arrlenu(source->recorder.fallbacks);
    return is_following(source) || any ? NULL : "target exited";
}

void source_report_command(struct source *source)
{
    if (!source->child.pid)
        return;
    const char *name = source->options->command[0];
    if (!child_has_ended(&source->child)) {
        if (!interrupt_seen())
            cli_warn("%s is still running, as process %d", name, source->child.pid);
    } else if (source->child.status) {
        AUTO(heap_release) char *end = child_describe_end(&source->child);
        AUTO(heap_release) char *text = xasprintf("%s %s", name, end);
        warn_and_note(source, text);
    }
}

char *source_subject(const struct source_options *options)
{
    AUTO(dotnet_process_release) struct dotnet_process process = {0};
    if (options->target && dotnet_process_read(target_pid(options->target), &process))
        return xstrdup(process.name);
    return xstrdup(options->target ? options->target : options->command[0]);
}

char *source_capture_path(const char *folder, const char *subject, const char *previous)
{
    char name[48], date[32];
    snprintf(name, sizeof name, "%s", path_file_name(subject));
    for (char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter))
            *letter = '_';
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime(&(time_t){time(NULL)}));
    AUTO(heap_release)
    char *stem =
        xasprintf("%s%s%s-%s-%d", folder ? folder : "", folder ? "/" : "", name, date, getpid());
    char *path = xasprintf("%s.lens", stem);
    const char *last = previous && text_starts_with(previous, stem) ? previous : "";
    for (int copy = 2; access(path, F_OK) == 0 || strverscmp(path, last) <= 0; copy++) {
        free(path);
        path = xasprintf("%s_%d.lens", stem, copy);
    }
    return path;
}
