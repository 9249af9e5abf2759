#include "events/request_events.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "base/utf16.h"
#include "util/route_text.h"

enum { MOST_BYTES = 10 << 20, LONGEST_METHOD = 32, LONGEST_PATH = 1024 };

#define SWEEP_PERIOD (20 * MILLISECOND)

/* How long a part of a request waits for another that is overdue. */
#define PATIENCE SECOND

void request_events_deinit(struct request_events *requests)
{
    open_requests_deinit(&requests->open);
    repeated_queries_deinit(&requests->repeats);
}

static bool has_method(const struct open_request *request, const char *method)
{
    return request->method && strcmp(request->method, method) == 0;
}

/* No event tells that a WebSocket was accepted, so until it ends its request has to do. Over HTTP/2
 * that is a CONNECT. */
static bool is_stream(const struct request_events *requests, const struct open_request *request)
{
    if (request->parts & HAS_STATUS)
        return request->is_stream || (has_method(request, "CONNECT") && request->status < 300);
    return has_method(request, "CONNECT") ||
           (has_method(request, "GET") && request->asks_for_upgrade &&
            !requests->upgrade_is_routine);
}

static struct request record_of(const struct request_events *requests,
                                const struct open_request *request, struct event_output *output,
                                uint64_t until_ns)
{
    AUTO(heap_release) char *route = NULL;
    if (request->path && request->route_values)
        route = route_from_values(request->path, request->route_values);
    return (struct request){
        .time_ns = request->start_ns,
        .duration_ns = until_ns - MIN(until_ns, request->start_ns),
        .id = request->id,
        .trace = request->trace,
        .pid = output->pid,
        .tid = request->tid,
        .method = output_string(output, request->method),
        .path = output_string(output, request->path),
        .route = output_string(output, route),
        .status = request->status,
        .unfinished = !(request->parts & HAS_STOP),
        .threw = request->threw,
        .stream = is_stream(requests, request),
    };
}

static void finish(struct request_events *requests, struct event_output *output,
                   struct open_request *request)
{
    if (output_has_room(output)) {
        struct request record = record_of(requests, request, output, request->stop_ns);
        SINK_PUT(output->sink, RECORD_REQUEST, .request = record);
        /* A stream serves any number of messages, each of which may send its own query. */
        if (!record.stream)
            repeated_queries_add(&requests->repeats, output->tables, &record, request->queries);
    }
    requests->reported++;
    requests->with_status += request->status != 0;
    open_requests_remove(&requests->open, request);
}

static void finish_if_whole(struct request_events *requests, struct event_output *output,
                            struct open_request *request)
{
    unsigned needed = HAS_START | HAS_STOP | (requests->awaits_status ? HAS_STATUS : 0);
    if ((request->parts & needed) == needed)
        finish(requests, output, request);
}

static uint64_t next_hash(struct cursor *in)
{
    struct cursor text = cursor_utf16(in);
    return text.size ? hash_bytes(text.data, text.size) : 0;
}

/* NULL if there is no room for another. */
static struct open_request *find_or_add(struct request_events *requests,
                                        struct event_output *output, uint64_t key, uint64_t time_ns)
{
    struct open_request *request = open_requests_find(&requests->open, key);
    if (request)
        return request;
    if (requests->open.bytes > MOST_BYTES) {
        output->dropped++;
        request_events_mark_gap(requests, time_ns);
        return NULL;
    }
    request = open_requests_add(&requests->open, key);
    request->id = ++output->last_id;
    request->stop_ns = time_ns;
    return request;
}

static char *next_text(struct cursor *in, size_t longest)
{
    struct cursor text = cursor_utf16(in);
    return text_from_utf16(text.data, MIN(text.size / 2, longest));
}

/* Both events are  connection request version path method. */
void request_events_add(struct request_events *requests, struct event_output *output,
                        const struct nettrace_event *event)
{
    bool starts = strcmp(event->type->name, "RequestStart") == 0;
    if (!starts && strcmp(event->type->name, "RequestStop") != 0)
        return;
    struct cursor in = event->payload;
    uint64_t connection = next_hash(&in);
    struct open_request *request = find_or_add(requests, output, next_hash(&in), event->time_ns);
    if (!request)
        return;
    request->connection = connection;
    request->parts |= starts ? HAS_START : HAS_STOP;
    *(starts ? &request->start_ns : &request->stop_ns) = event->time_ns;
    /* The application may have rewritten the path by the time that it stops. */
    if (starts || !request->path) {
        free(request->path);
        free(request->method);
        cursor_utf16(&in);
        request->path = next_text(&in, LONGEST_PATH);
        request->method = next_text(&in, LONGEST_METHOD);
        request->tid = output_tid(output, event->tid);
        open_requests_recount(&requests->open, request);
    }
    finish_if_whole(requests, output, request);
}

static void begin(struct request_events *requests, struct event_output *output,
                  const struct diagnostic_step *step)
{
    struct open_request *request = find_or_add(requests, output, step->key, step->time_ns);
    if (!request || request->parts & (HAS_BEGIN | HAS_STATUS))
        return;
    if (!(request->parts & HAS_START))
        request->start_ns = step->time_ns;
    request->parts |= HAS_BEGIN;
    request->asks_for_upgrade = step->is_stream;
    open_requests_set_activity(&requests->open, request, step->spans[0], step->trace);
}

/* An error page is routed too, after the endpoint that failed. */
static void route(struct request_events *requests, struct diagnostic_step *step)
{
    struct open_request *request = open_requests_of_span(&requests->open, step->key);
    if (!request || request->route_values)
        return;
    request->route_values = step->text;
    step->text = NULL;
    open_requests_recount(&requests->open, request);
}

/* Middleware that sets TraceIdentifier changes Kestrel's id, perhaps to one that other requests
 * have too. The Activity stays the same, so such a request ends with the bridge's event. */
static void end(struct request_events *requests, struct event_output *output,
                const struct diagnostic_step *step)
{
    struct open_request *request = open_requests_of_span(&requests->open, step->spans[0]);
    if (!request)
        request = find_or_add(requests, output, step->key, step->time_ns);
    if (!request)
        return;
    if (!request->span)
        open_requests_set_activity(&requests->open, request, step->spans[0], step->trace);
    bool renamed = request->key != step->key;
    if (!(request->parts & HAS_STOP))
        request->stop_ns = step->time_ns;
    request->parts |= HAS_STATUS | (renamed ? HAS_STOP : 0);
    request->parts &= ~IS_LEFTOVER;
    request->status = (uint16_t)step->status;
    request->threw = step->failed;
    request->is_stream = step->is_stream;
    requests->upgrade_is_routine |= request->asks_for_upgrade && step->status / 100 == 2;
    finish_if_whole(requests, output, request);
    struct open_request *leftover =
        renamed ? find_or_add(requests, output, step->key, step->time_ns) : NULL;
    if (leftover && !(leftover->parts & (HAS_START | HAS_STATUS)))
        leftover->parts |= IS_LEFTOVER;
}

void request_events_take(struct request_events *requests, struct event_output *output,
                         struct diagnostic_step *step)
{
    if (step->kind == STEP_REQUEST_BEGIN)
        begin(requests, output, step);
    else if (step->kind == STEP_REQUEST_ROUTED)
        route(requests, step);
    else
        end(requests, output, step);
}

/* The application may have started any number of Activities of its own in between. */
struct request_link request_events_find_maker(struct request_events *requests,
                                              const struct diagnostic_step *call)
{
    const struct open_request *request = NULL;
    for (size_t i = 0; i < STEP_SPANS && !request; i++)
        request = open_requests_of_span(&requests->open, call->spans[i]);
    if (!request && call->spans[STEP_SPANS - 1])
        request = open_requests_of_trace(&requests->open, call->trace);
    return request ? (struct request_link){request->key, request->id} : (struct request_link){0};
}

void request_events_count_query(struct request_events *requests, struct request_link link,
                                const struct tables *tables, const struct outgoing_call *command)
{
    struct open_request *request = link.id ? open_requests_find(&requests->open, link.key) : NULL;
    if (!request || request->id != link.id)
        return;
    query_tallies_add(&request->queries, tables, command);
    open_requests_recount(&requests->open, request);
}

struct half {
    uint64_t connection, path, time_ns, key;
    bool starts;
};

static int by_place_then_time(const void *left, const void *right)
{
    const struct half *a = left, *b = right;
    int order = ORDER(a->connection, b->connection);
    order = order ? order : ORDER(a->path, b->path);
    return order ? order : ORDER(a->time_ns, b->time_ns);
}

static void join(struct request_events *requests, struct event_output *output, uint64_t start_key,
                 uint64_t stop_key)
{
    struct open_request *stop = open_requests_find(&requests->open, stop_key), old = *stop;
    open_requests_remove(&requests->open, stop);
    struct open_request *request = open_requests_find(&requests->open, start_key);
    request->stop_ns = old.stop_ns;
    request->status = old.status;
    request->threw = old.threw;
    request->is_stream = old.is_stream;
    request->parts |= old.parts;
    finish(requests, output, request);
}

/* Without the bridge, a stop whose id was changed is given to the latest start on its connection:
 * first among those of the same path, and then among all, since a path can be rewritten. */
static void join_renamed(struct request_events *requests, struct event_output *output,
                         uint64_t until_ns, bool by_path)
{
    AUTO(array_release) struct half *halves = NULL;
    AUTO(array_release) struct half *started = NULL;
    bool any_stop = false;
    for (size_t i = 0; i < hmlenu(requests->open.all); i++) {
        const struct open_request *request = &requests->open.all[i];
        bool starts = request->parts & HAS_START, stops = request->parts & HAS_STOP;
        uint64_t time_ns = starts ? request->start_ns : request->stop_ns;
        if (starts == stops || !request->path || time_ns > until_ns ||
            time_ns < requests->whole_since_ns || request->parts & IS_LEFTOVER)
            continue;
        /* The bridge has told that these kept their ids. */
        if (request->parts & HAS_BEGIN && request->parts & (HAS_STOP | HAS_STATUS))
            continue;
        uint64_t path = by_path ? hash_bytes(request->path, strlen(request->path)) : 0;
        arrput(halves, ((struct half){request->connection, path, time_ns, request->key, starts}));
        any_stop |= stops;
    }
    if (!any_stop)
        return;
    ARRAY_SORT(halves, by_place_then_time);
    ARRAY_EACH (half, halves) {
        if (half->starts)
            arrput(started, *half);
        else if (arrlenu(started) && arrlast(started).connection == half->connection &&
                 arrlast(started).path == half->path)
            join(requests, output, arrpop(started).key, half->key);
    }
}

static void give_up(struct request_events *requests, struct event_output *output,
                    struct open_request *request)
{
    /* It began before the session, unless its start was lost. */
    if (!(request->parts & (HAS_START | HAS_BEGIN)))
        request->start_ns = requests->ever_lost ? request->stop_ns : requests->whole_since_ns;
    bool is_real = request->parts & (HAS_START | HAS_STATUS) || !requests->ever_lost;
    if (is_real && !(request->parts & IS_LEFTOVER)) {
        request->parts |= HAS_STOP;
        finish(requests, output, request);
    } else {
        open_requests_remove(&requests->open, request);
    }
}

void request_events_settle(struct request_events *requests, struct event_output *output,
                           uint64_t known_ns, bool final)
{
    if (known_ns < requests->next_sweep_ns && !final)
        return;
    requests->next_sweep_ns = known_ns + SWEEP_PERIOD;
    requests->known_ns = known_ns;
    uint64_t overdue_ns = final ? UINT64_MAX : known_ns - MIN(known_ns, PATIENCE);
    uint64_t unclaimed_ns = requests->awaits_status ? overdue_ns : MAX(known_ns, overdue_ns);
    join_renamed(requests, output, unclaimed_ns, true);
    join_renamed(requests, output, unclaimed_ns, false);
    bool crowded = requests->open.bytes > MOST_BYTES / 4;
    for (size_t i = hmlenu(requests->open.all); i-- > 0;) {
        struct open_request *request = &requests->open.all[i];
        if (request->parts & (HAS_STOP | HAS_STATUS | IS_LEFTOVER)) {
            if (request->stop_ns < overdue_ns)
                give_up(requests, output, request);
        } else if (crowded && request->start_ns < requests->whole_since_ns) {
            open_requests_remove(&requests->open, request);
        }
    }
    repeated_queries_send(&requests->repeats, output, known_ns, final);
}

void request_events_mark_gap(struct request_events *requests, uint64_t until_ns)
{
    requests->whole_since_ns = until_ns;
    requests->ever_lost = true;
}

void request_events_in_flight(const struct request_events *requests, struct event_output *output,
                              uint64_t least_ns, struct sink *sink)
{
    for (size_t i = 0; i < hmlenu(requests->open.all); i++) {
        const struct open_request *request = &requests->open.all[i];
        if ((request->parts & ~HAS_BEGIN) == HAS_START &&
            request->start_ns >= requests->whole_since_ns &&
            request->start_ns + least_ns < requests->known_ns && output_has_room(output))
            SINK_PUT(sink, RECORD_REQUEST,
                     .request = record_of(requests, request, output, requests->known_ns));
    }
}
