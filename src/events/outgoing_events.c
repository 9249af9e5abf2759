#include "events/outgoing_events.h"

#include <string.h>

#include "base/alloc.h"

enum { MOST_BYTES = 4 << 20, MOST_THREADS = 4096 };

/* Npgsql tells a command's text only when it ends. */
#define UNTOLD_TEXT "(an Npgsql command that has not ended)"
#define NO_TEXT "(Npgsql connecting, or a COPY)"

struct open_call {
    uint64_t key, span;
    struct outgoing_call record; /* without its text and stack, whose ids do not last */
    struct request_link request;
    char *text; /* NULL if it is not known yet */
    uint8_t *addresses;
};

struct latest_command {
    uint32_t key; /* the thread */
    uint64_t value;
};

static size_t size_of(const struct open_call *call)
{
    return 2 * sizeof *call + (call->text ? strlen(call->text) : 0) + arrlenu(call->addresses);
}

static void forget(struct outgoing_events *calls, struct open_call *call)
{
    calls->bytes -= size_of(call);
    free(call->text);
    arrfree(call->addresses);
    uint64_t key = call->key;
    (void)hmdel(calls->open, key);
}

void outgoing_events_deinit(struct outgoing_events *calls)
{
    while (hmlenu(calls->open))
        forget(calls, &calls->open[hmlenu(calls->open) - 1]);
    hmfree(calls->open);
    hmfree(calls->latest);
}

/* EF Core passes its command to the driver at once, on the same thread. */
static bool comes_from_ef_core(struct outgoing_events *calls, const struct diagnostic_step *step)
{
    uint64_t key = hmget(calls->latest, step->tid);
    (void)hmdel(calls->latest, step->tid);
    const struct open_call *command = key ? hmgetp_null(calls->open, key) : NULL;
    return command && (command->span == step->spans[0] || command->span == step->spans[1]);
}

/* Makes room by giving up on those whose end may have been lost. */
static bool has_room(struct outgoing_events *calls)
{
    bool may_help = calls->bytes > MOST_BYTES && calls->swept_for_ns != calls->whole_since_ns;
    for (size_t i = may_help ? hmlenu(calls->open) : 0; i-- > 0;) {
        calls->swept_for_ns = calls->whole_since_ns;
        if (calls->open[i].record.time_ns < calls->whole_since_ns)
            forget(calls, &calls->open[i]);
    }
    return calls->bytes <= MOST_BYTES;
}

static void begin(struct outgoing_events *calls, struct request_events *requests,
                  struct event_output *output, struct diagnostic_step *step)
{
    enum outgoing_kind kind = step->kind == STEP_HTTP_BEGIN ? OUTGOING_HTTP : OUTGOING_SQL;
    if (!calls->wanted[kind] || hmgeti(calls->open, step->key) >= 0 ||
        (step->kind == STEP_DRIVER_BEGIN && comes_from_ef_core(calls, step)))
        return;
    if (!has_room(calls)) {
        output->dropped++;
        return;
    }
    struct open_call call = {step->key, step->spans[0],
                             .request = request_events_find_maker(requests, step),
                             .text = step->text, .addresses = step->addresses};
    step->text = NULL;
    step->addresses = NULL;
    call.record = (struct outgoing_call){
        step->time_ns,      .id = ++output->last_id, .request = call.request.id,
        .pid = output->pid, .tid = step->tid,        .kind = kind};
    calls->bytes += size_of(&call);
    hmputs(calls->open, call);
    if (step->kind != STEP_EF_CORE_BEGIN)
        return;
    if (hmlenu(calls->latest) == MOST_THREADS)
        hmfree(calls->latest);
    hmput(calls->latest, step->tid, step->key);
}

static struct outgoing_call record_of(const struct open_call *call, struct event_output *output,
                                      const char *text, uint64_t until_ns)
{
    struct outgoing_call record = call->record;
    record.duration_ns = until_ns - MIN(until_ns, record.time_ns);
    record.text = output_string(output, text);
    record.stack = output_stack(output, cursor_over(call->addresses, arrlenu(call->addresses)),
                                record.time_ns);
    return record;
}

static void end(struct outgoing_events *calls, struct request_events *requests,
                struct event_output *output, const struct diagnostic_step *step)
{
    struct open_call *call = hmgetp_null(calls->open, step->key);
    if (!call)
        return;
    const char *text = call->text ? call->text : step->text;
    if (output_has_room(output)) {
        struct outgoing_call record = record_of(call, output, text ? text : NO_TEXT, step->time_ns);
        record.status = step->status;
        record.failed = step->failed;
        SINK_PUT(output->sink, RECORD_OUTGOING, .outgoing = record);
        calls->reported[record.kind]++;
        if (record.kind == OUTGOING_SQL && text)
            request_events_count_query(requests, call->request, output->tables, &record);
    }
    forget(calls, call);
}

void outgoing_events_take(struct outgoing_events *calls, struct request_events *requests,
                          struct event_output *output, struct diagnostic_step *step)
{
    if (step->kind == STEP_CALL_END)
        end(calls, requests, output, step);
    else
        begin(calls, requests, output, step);
}

void outgoing_events_mark_gap(struct outgoing_events *calls, uint64_t until_ns)
{
    calls->whole_since_ns = until_ns;
}

void outgoing_events_in_flight(const struct outgoing_events *calls, struct event_output *output,
                               uint64_t known_ns)
{
    for (size_t i = 0; i < hmlenu(calls->open); i++) {
        const struct open_call *call = &calls->open[i];
        if (call->record.time_ns < calls->whole_since_ns || !output_has_room(output))
            continue;
        struct outgoing_call record =
            record_of(call, output, call->text ? call->text : UNTOLD_TEXT, known_ns);
        record.unfinished = 1;
        SINK_PUT(output->sink, RECORD_OUTGOING, .outgoing = record);
    }
}
