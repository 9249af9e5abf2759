/* A request is a verb, a space and its argument. A reply is a JSON object, with `error` if the
 * command failed. A recorder may be asked by a later release, so only add to either. */
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/watcher.h"
#include "os/clock.h"
#include "secrets/secrets.h"
#include "trigger/health.h"

/* The events of the moment before a command are still on their way. */
#define SAVE_DELAY (200 * MILLISECOND)

static json_t *text_value(const char *text)
{
    if (!text)
        return json_null();
    AUTO(heap_release) char *valid = xstrdup(text);
    text_repair(valid);
    return json_string(valid);
}

static json_t *masked_value(const char *text)
{
    AUTO(heap_release) char *masked = text ? secrets_masked_copy(text) : NULL;
    return text_value(masked);
}

static char *reply_text(json_t *reply)
{
    char *text = json_dumps(reply, JSON_COMPACT);
    json_decref(reply);
    if (!text)
        out_of_memory();
    return text;
}

static json_t *refusal(const char *text)
{
    return json_pack("{ss}", "error", text);
}

char *watcher_describe_save(const struct saver *saver)
{
    json_t *reply = json_object(), *notices = json_array();
    if (saver->capture_written)
        json_object_set_new(reply, "capture", text_value(saver->capture_path));
    if (saver->report_written)
        json_object_set_new(reply, "report", text_value(saver->report_path));
    else
        json_object_set_new(reply, "error", text_value(saver->error.message));
    ARRAY_EACH (notice, saver->notices)
        json_array_append_new(notices, text_value(*notice));
    json_object_set_new(reply, "notices", notices);
    return reply_text(reply);
}

static json_t *describe_sources(const struct recorder *recorder, pid_t pid)
{
    json_t *list = json_array();
    ARRAY_EACH (feed, recorder->feeds) {
        AUTO(array_release)
        struct source_health *sources =
            event_feed_pid(*feed) == pid ? event_feed_health(*feed) : NULL;
        ARRAY_EACH (source, sources)
            json_array_append_new(
                list, json_pack("{so ss so sI sI}", "name", masked_value(source->name), "state",
                                source_state_name(source->state), "detail",
                                masked_value(source->detail), "reported",
                                (json_int_t)source->reported, "lost", (json_int_t)source->lost));
    }
    return list;
}

static json_t *describe_process(const struct recorder *recorder, pid_t pid, const char *name)
{
    return json_pack("{si so so}", "pid", pid, "name", text_value(name), "sources",
                     describe_sources(recorder, pid));
}

static json_t *describe_processes(const struct recorder *recorder)
{
    json_t *list = json_array();
    ARRAY_EACH (process, recorder->processes)
        json_array_append_new(
            list, describe_process(recorder, process->sampler->clr->target->pid, process->name));
    ARRAY_EACH (fallback, recorder->fallbacks)
        json_array_append_new(
            list, describe_process(recorder, (*fallback)->process.pid, (*fallback)->facts.name));
    return list;
}

static json_t *describe_triggers(const struct triggers *triggers)
{
    json_t *list = json_array();
    ARRAY_EACH (armed, triggers->all) {
        struct trigger_health health = trigger_health(triggers, armed);
        json_array_append_new(
            list, json_pack("{so ss so sI}", "trigger", masked_value(armed->trigger->text), "state",
                            source_state_name(health.state), "detail", masked_value(health.detail),
                            "fired", (json_int_t)armed->fired));
    }
    return list;
}

static json_t *describe_ring(const struct watcher *watcher)
{
    const struct ring *ring = &watcher->ring;
    return json_pack("{sI sI sI sb}", "capacity_bytes", (json_int_t)ring->capacity, "used_bytes",
                     (json_int_t)(ring->end - ring->oldest), "span_ns",
                     (json_int_t)(watcher_time(watcher) - ring_oldest_time(ring)), "wrapped",
                     ring->oldest > 0);
}

static json_t *describe_losses(const struct watcher *watcher)
{
    json_t *totals = json_object();
    ARRAY_EACH (total, watcher->losses)
        json_object_set_new(totals, total->source, json_integer((json_int_t)total->count));
    return totals;
}

static json_t *describe_warnings(const struct watcher *watcher)
{
    json_t *list = json_array();
    ARRAY_EACH (warning, watcher->warnings) {
        char time[32];
        strftime(time, sizeof time, "%FT%TZ", gmtime(&warning->time));
        json_array_append_new(
            list, json_pack("{ss so}", "time", time, "text", masked_value(warning->text)));
    }
    return list;
}

static const char *state_of(const struct watcher *watcher)
{
    const struct recorder *recorder = &watcher->source.recorder;
    if (watcher->saving || arrlenu(watcher->schedule.planned))
        return "saving";
    if (watcher->end_reason)
        return "ended";
    if (!arrlenu(recorder->processes) && !arrlenu(recorder->fallbacks))
        return "waiting";
    return watcher->armed && !source_is_starting(&watcher->source) ? "armed" : "starting";
}

static json_t *describe(const struct watcher *watcher)
{
    return json_pack(
        "{ss si ss sI so so so so so sI so so so}", "name", watcher->options->name, "pid", getpid(),
        "state", state_of(watcher), "recorded_ns", (json_int_t)watcher_time(watcher), "folder",
        text_value(watcher->folder), "log", text_value(watcher->log), "buffer",
        describe_ring(watcher), "processes", describe_processes(&watcher->source.recorder),
        "triggers", describe_triggers(&watcher->triggers), "captures",
        (json_int_t)watcher->captures, "last_capture", text_value(watcher->last_capture), "lost",
        describe_losses(watcher), "warnings", describe_warnings(watcher));
}

static json_t *mark(struct watcher *watcher, const char *text)
{
    if (!watcher->source.recorder.start || watcher->end_reason)
        return refusal("nothing is being recorded at the moment");
    SINK_PUT(&watcher->tap, RECORD_MARK,
             .mark = {watcher_time(watcher), 0, tables_add_string(&watcher->tables, text)});
    return json_object();
}

/* These two return NULL if they have taken the connection, to answer it later. */

static json_t *discard(struct watcher *watcher, int caller)
{
    if (watcher->stop_requested)
        return json_object();
    watcher->stop_requested = true;
    watcher->save_failure.message[0] = 0;
    watcher->stopper = caller;
    watcher->stop_reply = reply_text(json_object());
    return NULL;
}

static json_t *plan_save(struct watcher *watcher, enum save_cause cause, const char *folder,
                         int caller)
{
    if (!watcher->source.recorder.start)
        return cause == SAVE_STOP ? discard(watcher, caller)
                                  : refusal("nothing has been recorded yet");
    struct planned_save save = {.cause = cause,
                                .due_ns = watcher_time(watcher) + SAVE_DELAY,
                                .folder = *folder ? xstrdup(folder) : NULL,
                                .caller = caller};
    if (schedule_add(&watcher->schedule, save))
        return NULL;
    free(save.folder);
    return refusal("too many captures are waiting to be written; try again later");
}

static json_t *obey(struct watcher *watcher, char *request, int caller)
{
    char *argument = request + strcspn(request, " ");
    if (*argument)
        *argument++ = 0;
    if (strcmp(request, "status") == 0)
        return describe(watcher);
    if (strcmp(request, "mark") == 0)
        return mark(watcher, argument);
    if (strcmp(request, "save") == 0)
        return plan_save(watcher, SAVE_COMMAND, argument, caller);
    if (strcmp(request, "stop") == 0)
        return plan_save(watcher, SAVE_STOP, argument, caller);
    if (strcmp(request, "discard") == 0)
        return discard(watcher, caller);
    return refusal("the recorder is of an earlier release, which does not know this command");
}

void watcher_serve(struct watcher *watcher)
{
    enum { MOST_AT_ONCE = 8 };
    char request[CONTROL_LONGEST_REQUEST + 1];
    for (int i = 0, caller;
         i < MOST_AT_ONCE && (caller = control_take(&watcher->control, request)) >= 0; i++) {
        json_t *reply = obey(watcher, request, caller);
        AUTO(heap_release) char *text = reply ? reply_text(reply) : NULL;
        if (text)
            control_answer(&caller, text);
    }
}
