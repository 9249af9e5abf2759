#include "trigger/slow_requests.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "os/clock.h"
#include "trigger/matches.h"

#define LONGEST_HOLD (1500 * MILLISECOND)

enum { MOST_STREAMS = 1 << 18 };

void slow_requests_deinit(struct slow_requests *slow)
{
    interner_deinit(&slow->streams);
    interner_deinit(&slow->stream_paths);
}

static uint64_t id_of(const struct request *request)
{
    uint64_t parts[] = {request->pid, request->id};
    return hash_bytes(parts, sizeof parts);
}

static uint64_t path_of(const struct tables *tables, const struct request *request)
{
    const char *path = tables_string(tables, request->path);
    return hash_bytes(path, strlen(path));
}

static bool has(const struct interner *set, uint64_t key)
{
    return set->count && interner_find(set, &key) != INTERNER_ABSENT;
}

static void add(struct interner *set, uint64_t key)
{
    if (set->count == MOST_STREAMS)
        interner_deinit(set);
    if (!set->count)
        *set = (struct interner){.key_size = sizeof key};
    interner_add(set, &key);
}

bool slow_requests_was_stream(const struct slow_requests *slow, const struct tables *tables,
                              const struct request *request)
{
    return has(&slow->streams, id_of(request)) ||
           has(&slow->stream_paths, path_of(tables, request));
}

/* Of those with its method and path, the one whose age comes nearest. */
static const struct request_in_flight *find_request(const struct awaits *awaits,
                                                    const struct request *request, uint64_t start)
{
    const struct request_in_flight *best = NULL;
    uint64_t age = awaits->time - MIN(awaits->time, start), least = UINT64_MAX;
    ARRAY_EACH (each, awaits->requests) {
        uint64_t distance = MAX(each->age_ns, age) - MIN(each->age_ns, age);
        if (each->method == request->method && each->path == request->path && distance < least) {
            best = each;
            least = distance;
        }
    }
    return best;
}

static void fire(struct recorder *recorder, struct armed_trigger *armed,
                 const struct request *request, const struct await_group *group)
{
    AUTO(array_release) char *place = NULL;
    if (group) {
        const struct tables *tables = recorder->tables;
        text_append(&place, ", and waits in ");
        append_place(&place, tables, telling_frame(tables, group->stack));
        text_append(&place, " for %s", tables_string(tables, group->detail));
        SINK_PUT(recorder->sink, RECORD_AWAIT,
                 .await = {request->time_ns + armed->trigger->limit_ns, request->id, request->pid,
                           group->type, group->stack});
    }
    fire_slow_request(recorder->tables, armed, request, place ? place : "");
}

void slow_requests_check(struct slow_requests *slow, struct recorder *recorder,
                         struct armed_trigger *armed, const struct request *request)
{
    if (has(&slow->streams, id_of(request)) || !is_slow_request(recorder->tables, armed, request))
        return;
    struct await_watch *watch = NULL;
    ARRAY_EACH (process, recorder->processes)
        if (process->view.view.pid == (pid_t)request->pid && process->view.view.reader)
            watch = &process->awaits;
    uint64_t start = recorder->start + request->time_ns, passed = start + armed->trigger->limit_ns;
    bool has_looked = watch && watch->walk_began >= passed;
    if (watch && !has_looked && clock_now() < passed + LONGEST_HOLD && await_watch_hurry(watch))
        return;
    const struct request_in_flight *found =
        has_looked ? find_request(&watch->awaits, request, start) : NULL;
    if (found && found->is_stream)
        add(&slow->stream_paths, path_of(recorder->tables, request));
    if (found ? found->is_stream : slow_requests_was_stream(slow, recorder->tables, request))
        add(&slow->streams, id_of(request));
    else if (found && found->await != NO_AWAIT)
        fire(recorder, armed, request, &watch->awaits.groups[found->await]);
    else
        fire(recorder, armed, request, NULL);
}
