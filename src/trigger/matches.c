#include "trigger/matches.h"

#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "trigger/levels.h"

static const char *string(const struct triggers *triggers, uint32_t id)
{
    return tables_string(triggers->recorder->tables, id);
}

/* A pattern is matched against the text as the process wrote it. */
static const char *unmasked(const struct triggers *triggers, uint32_t id)
{
    return tables_unmasked_string(triggers->recorder->tables, id);
}

static bool matches(const struct armed_trigger *armed, const char *text)
{
    return !armed->trigger->pattern || pattern_matches(armed->trigger->pattern, text);
}

static void match_exception(struct triggers *triggers, struct armed_trigger *armed,
                            const struct exception *exception)
{
    const char *type = string(triggers, exception->type);
    const char *message = string(triggers, exception->message);
    if (triggers_accept(triggers, armed, exception->time_ns) &&
        (matches(armed, type) || matches(armed, unmasked(triggers, exception->message))))
        triggers_fire(triggers, armed, exception->time_ns, exception->pid, exception->tid, "%s: %s",
                      type, message);
}

static void match_crash(struct triggers *triggers, struct armed_trigger *armed,
                        const struct finding *finding)
{
    if (strcmp(string(triggers, finding->kind), FINDING_KIND_CRASH) == 0)
        triggers_fire(triggers, armed, finding->time_ns, finding->pid,
                      arrlenu(finding->threads) ? finding->threads[0] : 0, "%s",
                      string(triggers, finding->summary));
}

static void match_pause(struct triggers *triggers, struct armed_trigger *armed,
                        const struct gc_pause *gc)
{
    struct subject *subject = triggers_subject(triggers, gc->pid);
    if (subject && !gc->unfinished)
        subject->gc_resumed_at =
            MAX(subject->gc_resumed_at, triggers->recorder->start + gc->time_ns + gc->duration_ns);
    if (gc->duration_ns > armed->trigger->limit_ns)
        triggers_fire(triggers, armed, gc->time_ns + armed->trigger->limit_ns, gc->pid, 0,
                      "a generation %u GC (%s) %s managed code for %s", gc->generation,
                      string(triggers, gc->reason), gc->unfinished ? "has paused" : "paused",
                      duration_format(gc->duration_ns).text);
}

static void match_slow_request(struct triggers *triggers, struct armed_trigger *armed,
                               const struct request *request)
{
    uint64_t passed = request->time_ns + armed->trigger->limit_ns;
    if (request->duration_ns <= armed->trigger->limit_ns ||
        !triggers_accept(triggers, armed, passed))
        return;
    AUTO(heap_release)
    char *line =
        xasprintf("%s %s", string(triggers, request->method), unmasked(triggers, request->path));
    if (matches(armed, line))
        triggers_fire(triggers, armed, passed, request->pid, request->tid, "%.20s %.400s %s %s",
                      string(triggers, request->method), string(triggers, request->path),
                      request->unfinished ? "has run for" : "took",
                      duration_format(request->duration_ns).text);
}

static void match_status(struct triggers *triggers, struct armed_trigger *armed,
                         const struct request *request)
{
    if (!request->unfinished && request->status >= armed->trigger->first_status &&
        request->status <= armed->trigger->last_status)
        triggers_fire(triggers, armed, request->time_ns + request->duration_ns, request->pid,
                      request->tid, "%.20s %.400s ended with status %u",
                      string(triggers, request->method), string(triggers, request->path),
                      request->status);
}

static void match_event(struct triggers *triggers, struct armed_trigger *armed,
                        const struct event *event)
{
    const struct event_spec *spec = &armed->trigger->spec;
    uint64_t time_ns = event->time_ns + spec->over_ns;
    if (triggers_accept(triggers, armed, time_ns) &&
        event_spec_matches(spec, triggers->recorder->tables, event))
        triggers_fire(triggers, armed, time_ns, event->pid, event->tid, "%s/%s%s%s %s",
                      string(triggers, event->provider), string(triggers, event->name),
                      !event->pair        ? ""
                      : event->unfinished ? " has run for "
                                          : " took ",
                      event->pair ? duration_format(event->duration_ns).text : "",
                      string(triggers, event->payload));
}

static void match_log(struct triggers *triggers, struct armed_trigger *armed,
                      const struct log_message *log)
{
    const char *message = string(triggers, log->message);
    if (triggers_accept(triggers, armed, log->time_ns) &&
        matches(armed, unmasked(triggers, log->message)))
        triggers_fire(triggers, armed, log->time_ns, log->pid, log->tid, "%s: %s",
                      string(triggers, log->category), message);
}

static void match(struct triggers *triggers, struct armed_trigger *armed,
                  const struct record *record)
{
    enum trigger_kind kind = armed->trigger->kind;
    const struct gc_pause *gc = record->type == RECORD_GC && record->gc.number ? &record->gc : NULL;
    if (record->type == RECORD_EXCEPTION && kind == TRIGGER_EXCEPTION)
        match_exception(triggers, armed, &record->exception);
    else if (record->type == RECORD_FINDING && kind == TRIGGER_CRASH)
        match_crash(triggers, armed, &record->finding);
    else if (gc && kind == TRIGGER_GC_PAUSE)
        match_pause(triggers, armed, gc);
    else if (gc && kind == TRIGGER_GC_GEN2 && gc->generation == 2 && gc->blocking)
        triggers_fire(triggers, armed, gc->time_ns, gc->pid, 0, "a blocking generation 2 GC (%s)",
                      string(triggers, gc->reason));
    else if (record->type == RECORD_REQUEST && kind == TRIGGER_REQUEST)
        match_slow_request(triggers, armed, &record->request);
    else if (record->type == RECORD_REQUEST && kind == TRIGGER_STATUS)
        match_status(triggers, armed, &record->request);
    else if (record->type == RECORD_EVENT && kind == TRIGGER_EVENT)
        match_event(triggers, armed, &record->event);
    else if (record->type == RECORD_LOG && kind == TRIGGER_LOG)
        match_log(triggers, armed, &record->log);
    else if (record->type == RECORD_COUNTER && kind == TRIGGER_COUNTER &&
             strcasecmp(string(triggers, record->counter.name), armed->trigger->subject) == 0)
        levels_take_counter(triggers, armed, &record->counter);
}

void matches_put(struct sink *self, const struct record *record)
{
    struct triggers *triggers = (struct triggers *)self;
    ARRAY_EACH (armed, triggers->all)
        match(triggers, armed, record);
    if (triggers->unasked_crash.trigger)
        match(triggers, &triggers->unasked_crash, record);
}
