/* The page's traced calls: the first ones, as far as they fit, and totals of them all. */
#include "base/alloc.h"
#include "base/cursor.h"
#include "export/call_json.h"
#include "report/call_totals.h"
#include "report/page_data.h"

enum { MOST_CALLS = 100000, TEXT_BUDGET = 16 << 20 };

static void append_totals(const struct capture *capture, const struct call_total *totals,
                          uint8_t **out)
{
    bytes_append_uleb(out, arrlenu(totals));
    ARRAY_EACH (total, totals) {
        struct frame frame = tables_frame(&capture->tables, total->method);
        const uint32_t texts[] = {frame.name, frame.signature, frame.module};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            page_append_text(out, tables_string(&capture->tables, texts[i]));
        const uint64_t numbers[] = {total->calls, total->thrown, total->total_ns, total->self_ns};
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            bytes_append_uleb(out, numbers[i]);
    }
}

void page_calls_append(const struct capture *capture, uint8_t **out)
{
    AUTO(array_release) struct call_total *totals = call_totals_of(capture);
    append_totals(capture, totals, out);
    AUTO(array_release) uint8_t *calls = NULL;
    size_t count = 0;
    for (; count < MIN(arrlenu(capture->calls), MOST_CALLS) && arrlenu(calls) < TEXT_BUDGET;
         count++) {
        struct call call = call_from_record(&capture->calls[count]);
        const uint64_t numbers[] = {call.id,       call.parent,      call.pid,    call.tid,
                                    call.time_ns,  call.duration_ns, call.method, call.outcome,
                                    call.is_async, call.follows_gap};
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            bytes_append_uleb(&calls, numbers[i]);
        const char *values[] = {call.json.args, call.json.out, call.json.result,
                                call.json.exception};
        for (size_t i = 0; i < COUNT_OF(values); i++)
            page_append_text(&calls, values[i] ? values[i] : "");
    }
    bytes_append_uleb(out, count);
    bytes_append(out, calls, arrlenu(calls));
}
