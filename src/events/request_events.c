#include "events/request_events.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "base/utf16.h"

enum { MOST_BYTES = 6 << 20, LONGEST_METHOD = 32, LONGEST_PATH = 1024 };

#define SWEEP_PERIOD (20 * MILLISECOND)

/* How long a part of a request waits for another that is overdue. */
#define PATIENCE SECOND

enum { HAS_START = 1, HAS_STOP = 2, HAS_STATUS = 4 };

struct open_request {
    uint64_t key, connection; /* hashes of Kestrel's ids */
    uint64_t id, start_ns, stop_ns;
    char *method, *path;
    uint32_t tid;
    uint16_t status;
    uint8_t parts;
};

static size_t text_bytes(const struct open_request *request)
{
    return request->path ? strlen(request->path) + 2 * LONGEST_METHOD : 0;
}

void request_events_deinit(struct request_events *requests)
{
    for (size_t i = 0; i < hmlenu(requests->open); i++) {
        free(requests->open[i].method);
        free(requests->open[i].path);
    }
    hmfree(requests->open);
}

static void forget(struct request_events *requests, struct open_request *request)
{
    requests->bytes -= text_bytes(request);
    free(request->method);
    free(request->path);
    uint64_t key = request->key;
    (void)hmdel(requests->open, key);
}

static void send(const struct open_request *request, struct event_output *output, uint64_t until_ns,
                 struct sink *sink)
{
    if (!output_has_room(output))
        return;
    SINK_PUT(sink, RECORD_REQUEST,
             .request = {
                 .time_ns = request->start_ns,
                 .duration_ns = until_ns - MIN(until_ns, request->start_ns),
                 .id = request->id,
                 .pid = output->pid,
                 .tid = request->tid,
                 .method = output_string(output, request->method),
                 .path = output_string(output, request->path),
                 .status = request->status,
                 .unfinished = !(request->parts & HAS_STOP),
             });
}

static void finish(struct request_events *requests, struct event_output *output,
                   struct open_request *request)
{
    send(request, output, request->stop_ns, output->sink);
    requests->reported++;
    requests->with_status += request->status != 0;
    forget(requests, request);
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
    struct open_request *request = hmgetp_null(requests->open, key);
    if (request)
        return request;
    if (requests->bytes + hmlenu(requests->open) * 2 * sizeof *request > MOST_BYTES) {
        output->dropped++;
        request_events_mark_gap(requests, time_ns);
        return NULL;
    }
    struct open_request fresh = {.key = key, .id = ++output->last_id, .stop_ns = time_ns};
    hmputs(requests->open, fresh);
    return &requests->open[hmlenu(requests->open) - 1];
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
        requests->bytes -= text_bytes(request);
        free(request->path);
        free(request->method);
        cursor_utf16(&in);
        request->path = next_text(&in, LONGEST_PATH);
        request->method = next_text(&in, LONGEST_METHOD);
        request->tid = output_tid(output, event->tid);
        requests->bytes += text_bytes(request);
    }
    finish_if_whole(requests, output, request);
}

/* source event count:2, and that many names and values. */
void request_events_add_status(struct request_events *requests, struct event_output *output,
                               const struct nettrace_event *event)
{
    struct cursor in = event->payload;
    cursor_utf16(&in);
    cursor_utf16(&in);
    uint64_t key = 0, status = 0;
    for (unsigned count = cursor_u16(&in); count && !in.failed; count--) {
        AUTO(heap_release) char *name = cursor_utf16_text(&in);
        if (strcmp(name, "clrlensRequest") == 0) {
            key = next_hash(&in);
            continue;
        }
        AUTO(heap_release) char *value = cursor_utf16_text(&in);
        if (strcmp(name, "clrlensStatus") == 0)
            status = strtoul(value, NULL, 10);
    }
    struct open_request *request =
        key && status ? find_or_add(requests, output, key, event->time_ns) : NULL;
    if (!request)
        return;
    request->status = (uint16_t)status;
    request->parts |= HAS_STATUS;
    finish_if_whole(requests, output, request);
}

struct half {
    uint64_t connection, time_ns, key;
    bool starts;
};

static int by_connection_then_time(const void *left, const void *right)
{
    const struct half *a = left, *b = right;
    return a->connection != b->connection ? ORDER(a->connection, b->connection)
                                          : ORDER(a->time_ns, b->time_ns);
}

static void join(struct request_events *requests, struct event_output *output, uint64_t start_key,
                 uint64_t stop_key)
{
    struct open_request *start = hmgetp(requests->open, start_key);
    struct open_request *stop = hmgetp(requests->open, stop_key), old = *stop;
    *stop = *start;
    stop->key = stop_key;
    stop->stop_ns = old.stop_ns;
    stop->status = old.status;
    stop->parts |= old.parts;
    start->method = old.method;
    start->path = old.path;
    forget(requests, start);
    finish_if_whole(requests, output, hmgetp(requests->open, stop_key));
}

/* Middleware that sets TraceIdentifier changes the id between the two events. Such a stop belongs
 * to the latest start on its connection. */
static void join_renamed(struct request_events *requests, struct event_output *output,
                         uint64_t known_ns)
{
    AUTO(array_release) struct half *halves = NULL;
    AUTO(array_release) struct half *started = NULL;
    bool any_stop = false;
    for (size_t i = 0; i < hmlenu(requests->open); i++) {
        const struct open_request *request = &requests->open[i];
        bool starts = request->parts & HAS_START, stops = request->parts & HAS_STOP;
        struct half half = {request->connection, starts ? request->start_ns : request->stop_ns,
                            request->key, starts};
        if (starts == stops || half.time_ns > known_ns || half.time_ns < requests->whole_since_ns)
            continue;
        arrput(halves, half);
        any_stop |= stops;
    }
    if (!any_stop)
        return;
    ARRAY_SORT(halves, by_connection_then_time);
    ARRAY_EACH (half, halves) {
        if (half->starts)
            arrput(started, *half);
        else if (arrlenu(started) && arrlast(started).connection == half->connection)
            join(requests, output, arrpop(started).key, half->key);
    }
}

static void give_up(struct request_events *requests, struct event_output *output,
                    struct open_request *request)
{
    /* It began before the session, unless its start was lost. */
    if (!(request->parts & HAS_START))
        request->start_ns = requests->ever_lost ? request->stop_ns : requests->whole_since_ns;
    if (request->parts & (HAS_START | HAS_STATUS) || !requests->ever_lost) {
        request->parts |= HAS_STOP;
        finish(requests, output, request);
    } else {
        forget(requests, request);
    }
}

void request_events_settle(struct request_events *requests, struct event_output *output,
                           uint64_t known_ns, bool final)
{
    if (known_ns < requests->next_sweep_ns && !final)
        return;
    requests->next_sweep_ns = known_ns + SWEEP_PERIOD;
    requests->known_ns = known_ns;
    join_renamed(requests, output, final ? UINT64_MAX : known_ns);
    bool crowded = requests->bytes > MOST_BYTES / 4;
    for (size_t i = hmlenu(requests->open); i-- > 0;) {
        struct open_request *request = &requests->open[i];
        if (request->parts & (HAS_STOP | HAS_STATUS)) {
            if (final || request->stop_ns + PATIENCE < known_ns)
                give_up(requests, output, request);
        } else if (crowded && request->start_ns < requests->whole_since_ns) {
            forget(requests, request);
        }
    }
}

void request_events_mark_gap(struct request_events *requests, uint64_t until_ns)
{
    requests->whole_since_ns = until_ns;
    requests->ever_lost = true;
}

void request_events_in_flight(const struct request_events *requests, struct event_output *output,
                              uint64_t least_ns, struct sink *sink)
{
    for (size_t i = 0; i < hmlenu(requests->open); i++) {
        const struct open_request *request = &requests->open[i];
        if (request->parts == HAS_START && request->start_ns >= requests->whole_since_ns &&
            request->start_ns + least_ns < requests->known_ns)
            send(request, output, requests->known_ns, sink);
    }
}
