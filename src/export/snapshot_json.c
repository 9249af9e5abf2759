#include "export/snapshot_json.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "export/json.h"

/* Leaves an object open for members that are written by hand. */
static void open_object(FILE *out, json_t *members)
{
    fputc('{', out);
    json_dumpf(members, out, JSON_ONE_LINE | JSON_EMBED);
    json_decref(members);
}

/* Ends an open object. `frame_texts` keeps each frame's JSON, since thousands of stacks may share
 * it. */
static void write_frames(const struct tables *tables, uint32_t stack, char **frame_texts, FILE *out)
{
    fputs(",\"frames\":[", out);
    for (uint32_t at = stack; at; at = tables_stack(tables, at).caller) {
        uint32_t frame = tables_stack(tables, at).frame;
        if (!frame_texts[frame])
            frame_texts[frame] = json_to_text(frame_to_json(tables, frame));
        fputs(at == stack ? "" : ",", out);
        fputs(frame_texts[frame], out);
    }
    fputs("]}", out);
}

static json_t *thread_to_json(const struct snapshot *snapshot, const struct snapshot_thread *thread)
{
    const struct task_wait *wait = awaits_task_wait(&snapshot->awaits, thread->tid);
    return json_pack("{si ss ss ss* so*}", "tid", thread->tid, "name",
                     tables_string(&snapshot->tables, thread->name), "state",
                     thread_state_name(thread->state), "wait",
                     thread->wait ? wait_reason_name(thread->wait) : NULL, "await",
                     wait ? json_integer(wait->await) : NULL);
}

static json_t *group_to_json(const struct snapshot *snapshot, const struct await_group *group)
{
    const struct tables *tables = &snapshot->tables;
    bool is_pool = group->kind == AWAITED_POOL;
    return json_pack("{si ss ss so*}", "count", group->count, "waits_for",
                     tables_string(tables, group->type), "detail",
                     tables_string(tables, group->detail), "pool_size",
                     is_pool ? json_integer(snapshot->awaits.pools[group->pool].size) : NULL);
}

static const char *string_if_any(const struct tables *tables, uint32_t id)
{
    return id ? tables_string(tables, id) : NULL;
}

static json_t *in_flight_to_json(const struct tables *tables,
                                 const struct request_in_flight *request)
{
    json_t *fields = json_pack("{ss ss ss* ss*}", "method", tables_string(tables, request->method),
                               "path", tables_string(tables, request->path), "route",
                               string_if_any(tables, request->route), "trace_id",
                               string_if_any(tables, request->trace_id));
    if (request->has_age)
        json_object_set_new(fields, "age_ns", json_integer((json_int_t)request->age_ns));
    if (request->age_at_least)
        json_object_set_new(fields, "age_at_least", json_true());
    if (request->is_stream)
        json_object_set_new(fields, "stream", json_true());
    if (request->await != NO_AWAIT)
        json_object_set_new(fields, "await", json_integer(request->await));
    if (request->tid)
        json_object_set_new(fields, "tid", json_integer(request->tid));
    return fields;
}

static void write_awaits(const struct snapshot *snapshot, char **frame_texts, FILE *out)
{
    const struct awaits *awaits = &snapshot->awaits;
    fprintf(out, ",\"skipped_bytes\":%" PRIu64 ",\"skipped_awaits\":%" PRIu64 ",\"awaits\":[",
            awaits->skipped_bytes, awaits->skipped_chains);
    ARRAY_EACH (group, awaits->groups) {
        fputs(group == awaits->groups ? "" : ",", out);
        open_object(out, group_to_json(snapshot, group));
        write_frames(&snapshot->tables, group->stack, frame_texts, out);
    }
    fputs("],\"requests\":[", out);
    ARRAY_EACH (request, awaits->requests) {
        fputs(request == awaits->requests ? "" : ",", out);
        open_object(out, in_flight_to_json(&snapshot->tables, request));
        fputc('}', out);
    }
    fputc(']', out);
}

void snapshot_write_json(const struct snapshot *snapshot, FILE *out)
{
    const struct tables *tables = &snapshot->tables;
    const struct process_info *process = &snapshot->process;
    json_t *findings = json_array(), *notes = json_array();
    ARRAY_EACH (finding, snapshot->findings)
        json_array_append_new(findings, finding_to_json(tables, finding));
    ARRAY_EACH (note, snapshot->notes)
        json_array_append_new(notes, json_string(tables_string(tables, *note)));
    open_object(out, json_pack("{si ss ss ss so so}", "pid", process->pid, "name",
                               tables_string(tables, process->name), "runtime",
                               tables_string(tables, process->runtime), "sampler",
                               tables_string(tables, process->sampler), "findings", findings,
                               "notes", notes));
    fputs(",\"threads\":[", out);
    AUTO(heap_release) char **frame_texts = xcalloc(tables->frames.count, sizeof *frame_texts);
    ARRAY_EACH (thread, snapshot->threads) {
        fputs(thread == snapshot->threads ? "" : ",", out);
        open_object(out, thread_to_json(snapshot, thread));
        write_frames(tables, thread->stack, frame_texts, out);
    }
    fputc(']', out);
    if (snapshot->awaits.time)
        write_awaits(snapshot, frame_texts, out);
    fputs("}\n", out);
    for (uint32_t i = 0; i < tables->frames.count; i++)
        free(frame_texts[i]);
}
