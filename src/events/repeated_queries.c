#include "events/repeated_queries.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "capture/continuation.h"
#include "capture/finding_kinds.h"
#include "util/route_text.h"
#include "util/sql_text.h"

enum { FEWEST_REPEATS = 5, MOST_TALLIES = 32, MOST_REPETITIONS = 50, WIDEST_SQL = 160 };

/* The diagnoser's findings count from 1. */
#define FIRST_ID (UINT32_C(1) << 30)

/* A finding ends when no request has added to it for this long. */
#define LONGEST_LULL (60 * SECOND)

/* One finding: the requests of one route that repeated one command. */
struct repetition {
    uint32_t id;
    char *route; /* with its method */
    struct query_tally worst;
    uint64_t worst_request_ns, requests, from_ns, until_ns;
    bool changed;
};

/* The innermost method of the application, as a heap copy; NULL if the stack has none. */
static char *sender_of(const struct tables *tables, uint32_t stack)
{
    for (; stack; stack = tables_stack(tables, stack).caller) {
        struct frame frame = tables_frame(tables, tables_stack(tables, stack).frame);
        const char *name = tables_string(tables, frame.name);
        if (frame.application)
            return xstrdup(name);
        if (resumes_await(name))
            break;
    }
    return NULL;
}

/* When there is no room, a command that was seen once gives way. */
static struct query_tally *find_tally(struct query_tally **tallies, uint64_t hash)
{
    struct query_tally *spare = NULL;
    ARRAY_EACH (tally, *tallies) {
        if (tally->hash == hash)
            return tally;
        if (tally->count == 1)
            spare = tally;
    }
    if (arrlenu(*tallies) < MOST_TALLIES)
        spare = arraddnptr(*tallies, 1);
    if (spare)
        *spare = (struct query_tally){.hash = hash};
    return spare;
}

void query_tallies_add(struct query_tally **tallies, const struct tables *tables,
                       const struct outgoing_call *command)
{
    const char *sql = tables_string(tables, command->text);
    struct query_tally *tally = find_tally(tallies, hash_bytes(sql, strlen(sql)));
    if (!tally)
        return;
    tally->total_ns += command->duration_ns;
    if (++tally->count == FEWEST_REPEATS)
        tally->sql = sql_abbreviated(sql, WIDEST_SQL);
    if (tally->count > 1 && !tally->sender)
        tally->sender = sender_of(tables, command->stack);
}

static void release_tally(struct query_tally *tally)
{
    free(tally->sql);
    free(tally->sender);
}

void query_tallies_release(struct query_tally **tallies)
{
    ARRAY_EACH (tally, *tallies)
        release_tally(tally);
    arrfree(*tallies);
}

static void release_repetition(struct repetition *repetition)
{
    free(repetition->route);
    release_tally(&repetition->worst);
}

void repeated_queries_deinit(struct repeated_queries *queries)
{
    ARRAY_EACH (repetition, queries->all)
        release_repetition(repetition);
    arrfree(queries->all);
}

/* NULL if there is no room for another. */
static struct repetition *find_repetition(struct repeated_queries *queries, const char *route,
                                          uint64_t hash)
{
    ARRAY_EACH (repetition, queries->all)
        if (repetition->worst.hash == hash && strcmp(repetition->route, route) == 0)
            return repetition;
    if (arrlenu(queries->all) == MOST_REPETITIONS)
        return NULL;
    struct repetition fresh = {FIRST_ID + queries->last_id++ % FIRST_ID, xstrdup(route),
                               .worst.hash = hash, .from_ns = UINT64_MAX};
    arrput(queries->all, fresh);
    return &arrlast(queries->all);
}

static void add_request(struct repetition *repetition, const struct request *request,
                        const struct query_tally *tally)
{
    struct query_tally *worst = &repetition->worst;
    repetition->requests++;
    repetition->changed = true;
    repetition->from_ns = MIN(repetition->from_ns, request->time_ns);
    repetition->until_ns = MAX(repetition->until_ns, request->time_ns + request->duration_ns);
    if (!worst->sql)
        worst->sql = xstrdup(tally->sql);
    if (!worst->sender && tally->sender)
        worst->sender = xstrdup(tally->sender);
    if (tally->count < worst->count)
        return;
    worst->count = tally->count;
    worst->total_ns = tally->total_ns;
    repetition->worst_request_ns = request->duration_ns;
}

void repeated_queries_add(struct repeated_queries *queries, const struct tables *tables,
                          const struct request *request, const struct query_tally *tallies)
{
    ARRAY_EACH (tally, tallies) {
        if (tally->count < FEWEST_REPEATS)
            continue;
        AUTO(heap_release) char *guess = route_guessed(tables_string(tables, request->path));
        AUTO(heap_release)
        char *route = xasprintf("%s %.200s", tables_string(tables, request->method),
                                request->route ? tables_string(tables, request->route) : guess);
        struct repetition *repetition = find_repetition(queries, route, tally->hash);
        if (repetition)
            add_request(repetition, request, tally);
    }
}

static void send(const struct repetition *repetition, struct event_output *output)
{
    const struct query_tally *worst = &repetition->worst;
    AUTO(heap_release)
    char *summary = xasprintf("%s sent the same query %u times in one request (N+1).",
                              repetition->route, worst->count);
    AUTO(heap_release)
    char *evidence =
        xasprintf("%s\nThose queries took %s, and the request %s.\n"
                  "%" PRIu64 " request%s sent it %d times or more.",
                  worst->sql, duration_format(worst->total_ns).text,
                  duration_format(repetition->worst_request_ns).text, repetition->requests,
                  repetition->requests == 1 ? "" : "s", FEWEST_REPEATS);
    SINK_PUT(output->sink, RECORD_FINDING,
             .finding = {
                 .time_ns = repetition->from_ns,
                 .duration_ns = repetition->until_ns - repetition->from_ns,
                 .pid = output->pid,
                 .id = repetition->id,
                 .kind = output_string(output, finding_traits(FINDING_REPEATED_QUERY)->name),
                 .summary = output_string(output, summary),
                 .evidence = output_string(output, evidence),
                 .method = output_string(output, worst->sender),
             });
}

void repeated_queries_send(struct repeated_queries *queries, struct event_output *output,
                           uint64_t known_ns, bool final)
{
    if (known_ns < queries->next_send_ns && !final)
        return;
    for (size_t i = arrlenu(queries->all); i-- > 0;) {
        struct repetition *repetition = &queries->all[i];
        if (repetition->changed) {
            send(repetition, output);
            repetition->changed = false;
            queries->next_send_ns = known_ns + SECOND;
        } else if (repetition->until_ns + LONGEST_LULL < known_ns) {
            release_repetition(repetition);
            arrdel(queries->all, i);
        }
    }
}
