#include "export/snapshot_json.h"

#include "base/alloc.h"
#include "export/json.h"

/* Leaves an object open for members that are written by hand. */
static void open_object(FILE *out, json_t *members)
{
    fputc('{', out);
    json_dumpf(members, out, JSON_ONE_LINE | JSON_EMBED);
    json_decref(members);
}

/* `frame_texts` keeps each frame's JSON, since thousands of threads may share it. */
static void write_thread(const struct tables *tables, const struct snapshot_thread *thread,
                         char **frame_texts, FILE *out)
{
    open_object(out, json_pack("{si ss ss ss*}", "tid", thread->tid, "name",
                               tables_string(tables, thread->name), "state",
                               thread_state_name(thread->state), "wait",
                               thread->wait ? wait_reason_name(thread->wait) : NULL));
    fputs(",\"frames\":[", out);
    for (uint32_t at = thread->stack; at; at = tables_stack(tables, at).caller) {
        uint32_t frame = tables_stack(tables, at).frame;
        if (!frame_texts[frame])
            frame_texts[frame] = json_to_text(frame_to_json(tables, frame));
        fputs(at == thread->stack ? "" : ",", out);
        fputs(frame_texts[frame], out);
    }
    fputs("]}", out);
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
        write_thread(tables, thread, frame_texts, out);
    }
    fputs("]}\n", out);
    for (uint32_t i = 0; i < tables->frames.count; i++)
        free(frame_texts[i]);
}
