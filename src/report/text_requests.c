#include "report/text_requests.h"

#include <inttypes.h>

#include "analysis/routes.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "util/route_text.h"
#include "util/sql_text.h"

enum { WIDEST_CALL = 110 }; /* bytes */

static void print_route(const struct route *route, FILE *out)
{
    AUTO(array_release) char *line = NULL;
    text_append(&line, "  %7" PRIu64 "  %6" PRIu64 "  %7s  %7s  %7s  %s", route->count,
                route->errors, duration_format(route->median_ns).text,
                duration_format(route->p99_ns).text,
                duration_format(route->longest->duration_ns).text, route->name);
    if (route->is_stream)
        text_append(&line, " (streams)");
    else if (route->unfinished)
        text_append(&line, " (%" PRIu64 " unfinished)", route->unfinished);
    text_print(out, "%s\n", line);
}

static void print_slowest(const struct capture *capture, FILE *out)
{
    const struct request *slowest = NULL;
    ARRAY_EACH (request, capture->requests)
        if (!request->stream && (!slowest || request->duration_ns > slowest->duration_ns))
            slowest = request;
    if (slowest && *trace_id_format(slowest->trace).text)
        text_print(out, "  The slowest: %s %.200s, at %s, with the trace id %s\n",
                   tables_string(&capture->tables, slowest->method),
                   tables_string(&capture->tables, slowest->path),
                   duration_format(slowest->time_ns).text, trace_id_format(slowest->trace).text);
}

static void print_routes(const struct capture *capture, size_t rows, FILE *out)
{
    AUTO(routes_deinit) struct routes routes;
    routes_init(&routes, capture);
    fprintf(out, "\nRequests: %zu\n    count  errors   median      p99      max\n",
            arrlenu(capture->requests));
    for (size_t i = 0; i < MIN(arrlenu(routes.all), rows); i++)
        print_route(&routes.all[i], out);
    if (arrlenu(routes.all) > rows)
        fprintf(out, "  and %zu more\n", arrlenu(routes.all) - rows);
    print_slowest(capture, out);
}

/* Calls that have the same text, ids in a URL aside, and the same sender. */
struct call_group {
    const struct outgoing_call *first;
    uint32_t sender; /* a method, or 0 */
    uint64_t count, errors, unfinished, total_ns, longest_ns;
};

struct call_groups {
    struct call_group *all;
    struct interner ids;
};

static void call_groups_deinit(struct call_groups *groups)
{
    arrfree(groups->all);
    interner_deinit(&groups->ids);
}

/* A heap text. */
static char *group_text(const struct tables *tables, const struct outgoing_call *call)
{
    const char *text = tables_string(tables, call->text);
    return call->kind == OUTGOING_HTTP ? route_guessed(text) : xstrdup(text);
}

static void add_call(struct call_groups *groups, const struct tables *tables,
                     const struct outgoing_call *call, uint32_t sender)
{
    AUTO(heap_release) char *text = group_text(tables, call);
    AUTO(heap_release) char *key = xasprintf("%u %s", sender, text);
    uint32_t id = interner_add(&groups->ids, key);
    if (id == arrlenu(groups->all))
        arrput(groups->all, ((struct call_group){call, .sender = sender}));
    struct call_group *group = &groups->all[id];
    group->count++;
    group->errors += outgoing_has_failed(call);
    group->unfinished += call->unfinished != 0;
    group->total_ns += call->duration_ns;
    group->longest_ns = MAX(group->longest_ns, call->duration_ns);
}

static int by_total_time(const void *left, const void *right)
{
    const struct call_group *a = left, *b = right;
    int order = ORDER(b->total_ns, a->total_ns);
    return order ? order : ORDER(a->first->id, b->first->id);
}

/* Ends the line. */
static void print_call_text(const struct tables *tables, const struct call_group *group, FILE *out)
{
    AUTO(heap_release) char *text = group_text(tables, group->first);
    AUTO(heap_release) char *shown = sql_abbreviated(text, WIDEST_CALL);
    text_print(out, "%s", shown);
    if (group->unfinished)
        fprintf(out, " (%" PRIu64 " unfinished)", group->unfinished);
    fputc('\n', out);
}

static void print_calls(const struct call_tree *tree, enum outgoing_kind kind, size_t rows,
                        FILE *out)
{
    const struct capture *capture = tree->capture;
    AUTO(heap_release) uint32_t *sites = call_tree_sites(tree);
    AUTO(call_groups_deinit) struct call_groups groups = {0};
    ARRAY_EACH (call, capture->outgoing[kind]) {
        uint32_t site = sites[tree->node_of_stack[call->stack]];
        add_call(&groups, &capture->tables, call, tree->methods->all[site].application ? site : 0);
    }
    ARRAY_SORT(groups.all, by_total_time);
    fprintf(out, "\n%s: %zu\n    count  errors    total      max\n",
            kind == OUTGOING_SQL ? "Database commands" : "HTTP calls",
            arrlenu(capture->outgoing[kind]));
    for (size_t i = 0; i < MIN(arrlenu(groups.all), rows); i++) {
        const struct call_group *group = &groups.all[i];
        fprintf(out, "  %7" PRIu64 "  %6" PRIu64 "  %7s  %7s  ", group->count, group->errors,
                duration_format(group->total_ns).text, duration_format(group->longest_ns).text);
        print_call_text(&capture->tables, group, out);
        if (group->sender)
            text_print(out, "%39sfrom %s\n", "", tree->methods->all[group->sender].name);
    }
    if (arrlenu(groups.all) > rows)
        fprintf(out, "  and %zu more\n", arrlenu(groups.all) - rows);
}

void text_print_requests(const struct call_tree *tree, size_t rows, FILE *out)
{
    const struct capture *capture = tree->capture;
    if (arrlenu(capture->requests))
        print_routes(capture, rows, out);
    if (arrlenu(capture->outgoing[OUTGOING_SQL]))
        print_calls(tree, OUTGOING_SQL, rows, out);
    if (arrlenu(capture->outgoing[OUTGOING_HTTP]))
        print_calls(tree, OUTGOING_HTTP, rows, out);
}

void text_print_request_calls(const struct capture *capture, const struct request *request,
                              size_t rows, FILE *out)
{
    if (*trace_id_format(request->trace).text)
        fprintf(out, "      Its trace id is %s\n", trace_id_format(request->trace).text);
    AUTO(call_groups_deinit) struct call_groups groups = {0};
    for (enum outgoing_kind kind = 0; kind < OUTGOING_KINDS; kind++)
        ARRAY_EACH (call, capture->outgoing[kind])
            if (call->request && call->request == request->id && call->pid == request->pid)
                add_call(&groups, &capture->tables, call, 0);
    ARRAY_SORT(groups.all, by_total_time);
    if (groups.all)
        fputs("      It sent:\n", out);
    for (size_t i = 0; i < MIN(arrlenu(groups.all), rows); i++) {
        fprintf(out, "        %7s  %4" PRIu64 " x ", duration_format(groups.all[i].total_ns).text,
                groups.all[i].count);
        print_call_text(&capture->tables, &groups.all[i], out);
    }
    if (arrlenu(groups.all) > rows)
        fprintf(out, "        and %zu more\n", arrlenu(groups.all) - rows);
}
