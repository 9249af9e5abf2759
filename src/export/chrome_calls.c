/* Slices on one track must nest, but async calls overlap and change threads. So plain calls lie on
 * their threads, and a tree that has an async call lies on tracks of its own: a call stays on its
 * caller's track if it fits there, and takes another if it does not. */
#include "export/chrome_calls.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/units.h"
#include "export/call_json.h"
#include "export/json.h"

/* Above any thread's id. */
enum { FIRST_ASYNC_TRACK = 1 << 23, MOST_TRACKS_TRIED = 4096 };

struct slice {
    uint64_t id, end_ns;
};

struct track {
    uint32_t pid, tid;
    struct slice *open;
};

struct layout {
    struct track *tracks;
    struct {
        uint64_t key;   /* a call's id */
        uint32_t value; /* its track's position + 1 */
    } * track_of_call;
    struct {
        uint64_t key; /* pid:32 tid:32 */
        uint32_t value;
    } * track_of_thread;
    FILE *out;
};

static bool fits(struct layout *layout, struct track *track, const struct call *call,
                 uint64_t parent)
{
    while (arrlenu(track->open) && arrlast(track->open).id != parent &&
           arrlast(track->open).end_ns <= call->time_ns) {
        uint64_t ended = arrpop(track->open).id;
        (void)hmdel(layout->track_of_call, ended);
    }
    if (!arrlenu(track->open))
        return !parent;
    return arrlast(track->open).id == parent &&
           call->time_ns + call->duration_ns <= arrlast(track->open).end_ns;
}

static struct track *own_track(struct layout *layout, const struct call *call)
{
    uint64_t key = (uint64_t)call->pid << 32 | call->tid;
    if (!call->parent && !hmget(layout->track_of_thread, key)) {
        arrput(layout->tracks, ((struct track){call->pid, call->tid, NULL}));
        hmput(layout->track_of_thread, key, (uint32_t)arrlenu(layout->tracks));
    }
    uint32_t place = 0;
    if (call->parent)
        place = hmget(layout->track_of_call, call->parent);
    else if (!call->is_async)
        place = hmget(layout->track_of_thread, key);
    return place ? &layout->tracks[place - 1] : NULL;
}

static struct track *choose_track(struct layout *layout, const struct call *call)
{
    struct track *own = own_track(layout, call);
    if (own && fits(layout, own, call, call->parent))
        return own;
    for (size_t i = 0; i < MIN(arrlenu(layout->tracks), MOST_TRACKS_TRIED); i++) {
        struct track *track = &layout->tracks[i];
        if (track->pid == call->pid && track->tid >= FIRST_ASYNC_TRACK &&
            fits(layout, track, call, 0))
            return track;
    }
    struct track added = {call->pid, FIRST_ASYNC_TRACK + (uint32_t)arrlenu(layout->tracks), NULL};
    arrput(layout->tracks, added);
    fprintf(
        layout->out,
        ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"cat\":\"__metadata\",\"pid\":%u,\"tid\":%u,"
        "\"ts\":0,\"args\":{\"name\":\"async calls\"}}",
        added.pid, added.tid);
    return &arrlast(layout->tracks);
}

static void layout_release(struct layout *layout)
{
    ARRAY_EACH (track, layout->tracks)
        arrfree(track->open);
    arrfree(layout->tracks);
    hmfree(layout->track_of_call);
    hmfree(layout->track_of_thread);
}

void chrome_write_calls(const struct capture *capture, FILE *out)
{
    AUTO(layout_release) struct layout layout = {.out = out};
    AUTO(call_json_deinit) struct call_json json = {.tables = &capture->tables};
    ARRAY_EACH (record, capture->calls) {
        struct call call = call_from_record(record);
        struct track *track = choose_track(&layout, &call);
        arrput(track->open, ((struct slice){call.id, call.time_ns + call.duration_ns}));
        hmput(layout.track_of_call, call.id, (uint32_t)(track - layout.tracks) + 1);
        AUTO(heap_release)
        char *name = json_to_text(json_string(tables_frame_name(&capture->tables, call.method)));
        const char *line = call_json_line(&json, &call);
        fprintf(
            out,
            ",\n{\"ph\":\"X\",\"name\":%s,\"cat\":\"call\",\"pid\":%u,\"tid\":%u,\"ts\":%" PRIu64
            ".%03" PRIu64 ",\"dur\":%" PRIu64 ".%03" PRIu64 ",\"args\":%.*s}",
            name, call.pid, track->tid, call.time_ns / MICROSECOND, call.time_ns % MICROSECOND,
            call.duration_ns / MICROSECOND, call.duration_ns % MICROSECOND, (int)arrlen(line) - 1,
            line);
    }
}
