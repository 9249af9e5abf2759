#include "analysis/routes.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text_add.h"
#include "util/route_text.h"

enum { MOST_KNOWN_ROUTES = 200 };

/* A name is stored after one of these, which keeps the streams of a route apart. */
#define STREAM "s"
#define NO_STREAM "r"

static size_t count_values(const char *route)
{
    size_t count = 0;
    for (; *route; route++)
        count += *route == '{';
    return count;
}

static int by_fewest_values(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    int order = ORDER(count_values(a), count_values(b));
    return order ? order : strcmp(a, b);
}

/* A growing array of the routes that the target told, the most specific first. */
static const char **known_routes(const struct capture *capture)
{
    AUTO(heap_release) bool *seen = xcalloc(capture->tables.strings.count, sizeof *seen);
    const char **known = NULL;
    ARRAY_EACH (request, capture->requests) {
        if (request->route && !seen[request->route] && arrlenu(known) < MOST_KNOWN_ROUTES)
            arrput(known, tables_string(&capture->tables, request->route));
        seen[request->route] = true;
    }
    ARRAY_SORT(known, by_fewest_values);
    return known;
}

static void append_route(const struct tables *tables, const struct request *request,
                         const char *const *known, char **text)
{
    const char *path = tables_string(tables, request->path);
    if (request->route) {
        text_add(text, tables_string(tables, request->route));
        return;
    }
    ARRAY_EACH (route, known) {
        if (request->status != 404 && route_matches(*route, path)) {
            text_add(text, *route);
            return;
        }
    }
    AUTO(heap_release) char *guess = route_guessed(path);
    text_add(text, guess);
}

/* Gives each request the id of its name. */
static void name_requests(struct routes *routes, const struct capture *capture)
{
    AUTO(array_release) const char **known = known_routes(capture);
    AUTO(array_release) char *name = NULL;
    for (size_t i = 0; i < arrlenu(capture->requests); i++) {
        const struct request *request = &capture->requests[i];
        ARRAY_CLEAR(name);
        text_add(&name, request->stream ? STREAM : NO_STREAM);
        text_add(&name, tables_string(&capture->tables, request->method));
        text_add(&name, " ");
        append_route(&capture->tables, request, known, &name);
        routes->of_request[i] = interner_add(&routes->names, name);
    }
}

struct timing {
    uint64_t duration_ns;
    uint32_t name, request;
};

static int by_name_then_duration(const void *left, const void *right)
{
    const struct timing *a = left, *b = right;
    int order = ORDER(a->name, b->name);
    order = order ? order : ORDER(a->duration_ns, b->duration_ns);
    return order ? order : ORDER(a->request, b->request);
}

/* Percentiles are by nearest rank, and so are times that some request took. */
static struct route sum_route(const struct routes *routes, const struct capture *capture,
                              const struct timing *timings, size_t count)
{
    const struct request *longest = &capture->requests[timings[count - 1].request];
    struct route route = {
        .name = (const char *)interner_key(&routes->names, timings->name) + strlen(STREAM),
        .is_stream = longest->stream,
        .count = count,
        .median_ns = timings[howmany(count, 2) - 1].duration_ns,
        .p99_ns = timings[howmany(count * 99, 100) - 1].duration_ns,
        .longest = longest,
    };
    for (size_t i = 0; i < count; i++) {
        route.errors += request_has_failed(&capture->requests[timings[i].request]);
        route.unfinished += capture->requests[timings[i].request].unfinished != 0;
    }
    return route;
}

static int by_concern(const void *left, const void *right)
{
    const struct route *a = left, *b = right;
    int order = ORDER(a->is_stream, b->is_stream);
    order = order ? order : ORDER(b->errors > 0, a->errors > 0);
    order = order ? order : ORDER(b->longest->duration_ns, a->longest->duration_ns);
    return order ? order : ORDER(a->longest, b->longest);
}

void routes_init(struct routes *routes, const struct capture *capture)
{
    size_t count = arrlenu(capture->requests);
    *routes = (struct routes){.of_request = xcalloc(count + 1, sizeof *routes->of_request)};
    name_requests(routes, capture);
    AUTO(array_release) struct timing *timings = NULL;
    for (uint32_t i = 0; i < count; i++)
        arrput(timings,
               ((struct timing){capture->requests[i].duration_ns, routes->of_request[i], i}));
    ARRAY_SORT(timings, by_name_then_duration);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && timings[end].name == timings[first].name)
            end++;
        arrput(routes->all, sum_route(routes, capture, timings + first, end - first));
    }
    ARRAY_SORT(routes->all, by_concern);
    AUTO(heap_release)
    uint32_t *place_of_name = xcalloc(arrlenu(routes->all) + 1, sizeof *place_of_name);
    for (uint32_t place = 0; place < arrlenu(routes->all); place++)
        place_of_name[routes->of_request[routes->all[place].longest - capture->requests]] = place;
    for (size_t i = 0; i < count; i++)
        routes->of_request[i] = place_of_name[routes->of_request[i]];
}

void routes_deinit(struct routes *routes)
{
    arrfree(routes->all);
    free(routes->of_request);
    interner_deinit(&routes->names);
}
