#include "capture/heap_records.h"

#include "base/alloc.h"

void heap_summary_send(const struct heap_summary *summary, uint64_t time_ns,
                       const struct tables *from, struct tables *into, struct sink *sink)
{
    struct record record = {.type = RECORD_HEAP, .heap = summary->totals};
    record.heap.time_ns = time_ns;
    sink->put(sink, &record);
    ARRAY_EACH (type, summary->types) {
        record = (struct record){.type = RECORD_HEAP_TYPE, .heap_type = *type};
        record.heap_type.time_ns = time_ns;
        if (into != from)
            record.heap_type.name = tables_add_string(into, tables_string(from, type->name));
        sink->put(sink, &record);
    }
    ARRAY_EACH (path, summary->paths) {
        record = (struct record){.type = RECORD_HEAP_PATH, .heap_path = *path};
        record.heap_path.time_ns = time_ns;
        if (into != from)
            record.heap_path.steps = tables_copy_stack(into, from, path->steps);
        sink->put(sink, &record);
    }
}

void heap_summaries_add(struct heap_summary **summaries, const struct record *record)
{
    struct heap_summary *last = arrlenu(*summaries) ? &arrlast(*summaries) : NULL;
    if (record->type == RECORD_HEAP)
        arrput(*summaries, (struct heap_summary){.totals = record->heap});
    else if (last && record->type == RECORD_HEAP_TYPE && record->heap_type.pid == last->totals.pid)
        arrput(last->types, record->heap_type);
    else if (last && record->type == RECORD_HEAP_PATH && record->heap_path.pid == last->totals.pid)
        arrput(last->paths, record->heap_path);
}
