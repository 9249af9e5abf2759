#include "events/open_requests.h"

#include <string.h>

#include "base/alloc.h"

struct request_of_span {
    uint64_t key, value;
};

struct requests_of_trace {
    uint64_t key;
    uint64_t keys; /* of its requests, combined by XOR: with one left, that is its own */
    size_t count;
};

void open_requests_deinit(struct open_requests *open)
{
    while (hmlenu(open->all))
        open_requests_remove(open, &open->all[hmlenu(open->all) - 1]);
    hmfree(open->all);
    hmfree(open->spans);
    hmfree(open->traces);
}

struct open_request *open_requests_find(struct open_requests *open, uint64_t key)
{
    return hmgetp_null(open->all, key);
}

struct open_request *open_requests_of_span(struct open_requests *open, uint64_t span)
{
    const struct request_of_span *entry = span ? hmgetp_null(open->spans, span) : NULL;
    return entry ? open_requests_find(open, entry->value) : NULL;
}

struct open_request *open_requests_of_trace(struct open_requests *open, struct trace_id trace)
{
    const struct requests_of_trace *entry = hmgetp_null(open->traces, trace.low);
    return entry && entry->count == 1 ? open_requests_find(open, entry->keys) : NULL;
}

struct open_request *open_requests_add(struct open_requests *open, uint64_t key)
{
    hmputs(open->all, (struct open_request){.key = key});
    struct open_request *request = &open->all[hmlenu(open->all) - 1];
    open_requests_recount(open, request);
    return request;
}

void open_requests_set_activity(struct open_requests *open, struct open_request *request,
                                uint64_t span, struct trace_id trace)
{
    request->span = span;
    request->trace = trace;
    if (span)
        hmput(open->spans, span, request->key);
    if (!trace.low)
        return;
    if (hmgeti(open->traces, trace.low) < 0)
        hmputs(open->traces, (struct requests_of_trace){.key = trace.low});
    struct requests_of_trace *entry = hmgetp(open->traces, trace.low);
    entry->keys ^= request->key;
    entry->count++;
}

void open_requests_remove(struct open_requests *open, struct open_request *request)
{
    uint64_t key = request->key;
    if (request->span)
        (void)hmdel(open->spans, request->span);
    struct requests_of_trace *entry =
        request->trace.low ? hmgetp_null(open->traces, request->trace.low) : NULL;
    if (entry) {
        entry->keys ^= key;
        if (!--entry->count)
            (void)hmdel(open->traces, request->trace.low);
    }
    open->bytes -= request->bytes;
    free(request->method);
    free(request->path);
    free(request->route_values);
    query_tallies_release(&request->queries);
    (void)hmdel(open->all, key);
}

void open_requests_recount(struct open_requests *open, struct open_request *request)
{
    const char *const texts[] = {request->method, request->path, request->route_values};
    size_t bytes = 2 * sizeof *request + arrcap(request->queries) * sizeof *request->queries;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        bytes += texts[i] ? strlen(texts[i]) : 0;
    open->bytes += bytes - request->bytes;
    request->bytes = (uint32_t)bytes;
}
