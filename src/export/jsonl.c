/* One JSON object a line. Samples are nearly all of the output, so each frame is serialised once,
 * and each thread keeps the text of its current stack. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/units.h"
#include "export/call_json.h"
#include "export/event_json.h"
#include "export/export.h"
#include "export/heap_json.h"
#include "export/json.h"
#include "export/sample_walk.h"

/* A timed line that is no sample. */
struct event_line {
    uint64_t time_ns;
    size_t order;
    char *text;
    const struct allocation *allocation; /* in place of `text`, since there can be millions */
};

struct stack_text {
    uint32_t stack;
    uint8_t *bytes;
};

struct jsonl {
    const struct capture *capture;
    FILE *out;
    struct event_line *events;
    size_t events_written, calls_written;
    struct call_json calls;
    char **frame_texts;         /* by frame id */
    struct stack_text *current; /* by thread */
    struct stack_text allocating;
};

static const char *string(const struct jsonl *jsonl, uint32_t id)
{
    return tables_string(&jsonl->capture->tables, id);
}

static void write_opening_line(struct jsonl *jsonl, const char *type, uint32_t pid, json_t *fields)
{
    AUTO(heap_release) char *text = json_line_text(type, pid, 0, fields);
    fprintf(jsonl->out, "%s\n", text);
}

static void write_opening(struct jsonl *jsonl, enum time_mode mode)
{
    const struct capture *capture = jsonl->capture;
    const struct capture_info *info = &capture->info;
    struct process_info first = capture->processes ? *capture->processes : (struct process_info){0};
    write_opening_line(
        jsonl, "capture", first.pid,
        json_pack("{so sI sI ss ss ss ss sI sb sb}", "start", utc_to_json(info->start_utc_ns),
                  "interval_ns", (json_int_t)info->interval_ns, "duration_ns",
                  (json_int_t)capture->duration_ns, "mode", time_mode_name(mode), "sampler",
                  string(jsonl, first.sampler), "recorder", string(jsonl, info->recorder), "host",
                  string(jsonl, info->host), "cpu_count", (json_int_t)info->cpu_count, "cut",
                  capture->damage.cut, "damaged", capture->damage.parts_skipped > 0));
    ARRAY_EACH (process, capture->processes)
        write_opening_line(jsonl, "process", process->pid,
                           json_pack("{ss ss ss ss}", "name", string(jsonl, process->name),
                                     "runtime", string(jsonl, process->runtime), "command",
                                     string(jsonl, process->command), "sampler",
                                     string(jsonl, process->sampler)));
    ARRAY_EACH (thread, capture->threads)
        write_opening_line(jsonl, "thread", thread->info.pid,
                           json_pack("{sI ss sI}", "tid", (json_int_t)thread->info.tid, "name",
                                     string(jsonl, thread->info.name), "cpu_ns",
                                     (json_int_t)thread->cpu_ns));
}

static void add_event(struct jsonl *jsonl, const char *type, uint32_t pid, uint64_t time_ns,
                      json_t *fields)
{
    struct event_line line = {time_ns, arrlenu(jsonl->events),
                              json_line_text(type, pid, time_ns, fields), NULL};
    arrput(jsonl->events, line);
}

static int by_time_then_order(const void *left, const void *right)
{
    const struct event_line *a = left, *b = right;
    return a->time_ns != b->time_ns ? ORDER(a->time_ns, b->time_ns) : ORDER(a->order, b->order);
}

static void collect_events(struct jsonl *jsonl)
{
    const struct capture *capture = jsonl->capture;
    const struct tables *tables = &capture->tables;
    ARRAY_EACH (counter, capture->counters)
        add_event(jsonl, "counter", counter->pid, counter->time_ns,
                  counter_to_json(tables, counter));
    ARRAY_EACH (pause, capture->gc_pauses)
        add_event(jsonl, "gc", pause->pid, pause->time_ns, gc_to_json(tables, pause));
    ARRAY_EACH (exception, capture->exceptions)
        add_event(jsonl, "exception", exception->pid, exception->time_ns,
                  exception_to_json(tables, exception));
    ARRAY_EACH (rethrow, capture->rethrows)
        add_event(jsonl, "exception", rethrow->pid, rethrow->time_ns,
                  exception_to_json(tables, rethrow));
    ARRAY_EACH (request, capture->requests)
        add_event(jsonl, "request", request->pid, request->time_ns,
                  request_to_json(tables, request));
    for (enum outgoing_kind kind = 0; kind < OUTGOING_KINDS; kind++)
        ARRAY_EACH (call, capture->outgoing[kind])
            add_event(jsonl, outgoing_kind_name(kind), call->pid, call->time_ns,
                      outgoing_to_json(tables, call));
    ARRAY_EACH (event, capture->events)
        add_event(jsonl, "event", event->pid, event->time_ns, event_to_json(tables, event));
    ARRAY_EACH (log, capture->logs)
        add_event(jsonl, "log", log->pid, log->time_ns, log_to_json(tables, log));
    ARRAY_EACH (heap, capture->heaps)
        add_event(jsonl, "heap", heap->totals.pid, heap->totals.time_ns,
                  heap_to_json(heap, tables, SIZE_MAX));
    ARRAY_EACH (thread, capture->threads) {
        ARRAY_EACH (allocation, thread->allocations) {
            struct event_line line = {allocation->time_ns, arrlenu(jsonl->events), NULL,
                                      allocation};
            arrput(jsonl->events, line);
        }
    }
    ARRAY_EACH (mark, capture->marks)
        add_event(jsonl, "mark", mark->pid, mark->time_ns,
                  json_pack("{ss}", "text", string(jsonl, mark->text)));
    ARRAY_EACH (firing, capture->triggers)
        add_event(jsonl, "trigger", firing->pid, firing->time_ns,
                  firing_to_json(tables, firing, capture_await(capture, firing)));
    ARRAY_EACH (finding, capture->findings) {
        json_t *fields = finding_to_json(&capture->tables, finding);
        json_object_set_new(fields, "duration_ns", json_integer((json_int_t)finding->duration_ns));
        add_event(jsonl, "finding", finding->pid, finding->time_ns, fields);
    }
    ARRAY_EACH (loss, capture->losses)
        add_event(jsonl, "lost", loss->pid, loss->time_ns,
                  json_pack("{ss sI}", "source", string(jsonl, loss->source), "count",
                            (json_int_t)loss->count));
    ARRAY_EACH (note, capture->notes)
        add_event(jsonl, "note", note->pid, note->time_ns,
                  json_pack("{ss}", "text", string(jsonl, note->text)));
    if (!capture->damage.cut)
        add_event(jsonl, "end", capture->end.pid, capture->duration_ns,
                  json_pack("{ss}", "text", string(jsonl, capture->end.text)));
    ARRAY_SORT(jsonl->events, by_time_then_order);
}

static void write_calls_before(struct jsonl *jsonl, uint64_t time_ns)
{
    const struct capture *capture = jsonl->capture;
    for (; jsonl->calls_written < arrlenu(capture->calls); jsonl->calls_written++) {
        if (capture->calls[jsonl->calls_written].time_ns >= time_ns)
            return;
        struct call call = call_from_record(&capture->calls[jsonl->calls_written]);
        fputs(call_json_line(&jsonl->calls, &call), jsonl->out);
    }
}

static void serialise_stack(struct jsonl *jsonl, struct stack_text *text, uint32_t stack)
{
    const struct tables *tables = &jsonl->capture->tables;
    text->stack = stack;
    ARRAY_CLEAR(text->bytes);
    /* The empty stack gives the empty frame, which is spelled as unknown. */
    do {
        struct stack_node node = tables_stack(tables, stack);
        char **frame = &jsonl->frame_texts[node.frame];
        if (!*frame)
            *frame = json_to_text(frame_to_json(tables, node.frame));
        bytes_append(&text->bytes, *frame, strlen(*frame));
        stack = node.caller;
        arrput(text->bytes, stack ? ',' : ']');
    } while (stack);
    bytes_append(&text->bytes, "}\n", 2);
}

static void write_allocation(struct jsonl *jsonl, const struct allocation *allocation)
{
    json_t *fields = allocation_to_json(&jsonl->capture->tables, allocation);
    AUTO(heap_release)
    char *text = json_line_text("alloc", allocation->pid, allocation->time_ns, fields);
    fwrite(text, 1, strlen(text) - strlen("}"), jsonl->out);
    fputs(",\"frames\":[", jsonl->out);
    serialise_stack(jsonl, &jsonl->allocating, allocation->stack);
    fwrite(jsonl->allocating.bytes, 1, arrlenu(jsonl->allocating.bytes), jsonl->out);
}

static void write_events_before(struct jsonl *jsonl, uint64_t time_ns)
{
    for (; jsonl->events_written < arrlenu(jsonl->events); jsonl->events_written++) {
        const struct event_line *event = &jsonl->events[jsonl->events_written];
        if (event->time_ns >= time_ns)
            break;
        write_calls_before(jsonl, event->time_ns + 1);
        if (event->allocation)
            write_allocation(jsonl, event->allocation);
        else
            fprintf(jsonl->out, "%s\n", event->text);
    }
    write_calls_before(jsonl, time_ns);
}

enum { LONGEST_SAMPLE_START = 256 };

/* Spells a sample's line up to its frames, and returns the length. */
static size_t format_sample_start(const struct sample *run, uint64_t time_ns, uint64_t cpu_ns,
                                  char text[LONGEST_SAMPLE_START])
{
    const char *before_wait = run->wait ? "\"wait\":\"" : "";
    const char *after_wait = run->wait ? "\"," : "";
    return (size_t)snprintf(text, LONGEST_SAMPLE_START,
                            "{\"type\":\"sample\",\"pid\":%u,\"time_ns\":%" PRIu64
                            ",\"tid\":%u,\"state\":\"%s\","
                            "%s%s%s\"cpu_ns\":%" PRIu64 ",\"frames\":[",
                            run->pid, time_ns, run->tid, thread_state_name(run->state), before_wait,
                            wait_reason_name(run->wait), after_wait, cpu_ns);
}

static void write_sample(struct jsonl *jsonl, const struct walked_sample *sample)
{
    const struct sample *run = sample->run;
    uint64_t cpu_ns = run->cpu_ns / run->count + (sample->index < run->cpu_ns % run->count);
    char start[LONGEST_SAMPLE_START];
    fwrite(start, 1, format_sample_start(run, sample->time_ns, cpu_ns, start), jsonl->out);
    struct stack_text *text = &jsonl->current[sample->thread];
    if (!text->bytes || text->stack != run->stack)
        serialise_stack(jsonl, text, run->stack);
    fwrite(text->bytes, 1, arrlenu(text->bytes), jsonl->out);
}

static void jsonl_deinit(struct jsonl *jsonl)
{
    ARRAY_EACH (event, jsonl->events)
        free(event->text);
    for (uint32_t frame = 0; frame < jsonl->capture->tables.frames.count; frame++)
        free(jsonl->frame_texts[frame]);
    for (size_t thread = 0; thread < arrlenu(jsonl->capture->threads); thread++)
        arrfree(jsonl->current[thread].bytes);
    arrfree(jsonl->allocating.bytes);
    call_json_deinit(&jsonl->calls);
    arrfree(jsonl->events);
    free(jsonl->frame_texts);
    free(jsonl->current);
}

void export_jsonl(const struct capture *capture, enum time_mode mode, FILE *out)
{
    AUTO(jsonl_deinit)
    struct jsonl jsonl = {
        .capture = capture,
        .out = out,
        .calls.tables = &capture->tables,
        .frame_texts = xcalloc(capture->tables.frames.count, sizeof(char *)),
        .current = xcalloc(arrlenu(capture->threads), sizeof(struct stack_text)),
    };
    write_opening(&jsonl, mode);
    collect_events(&jsonl);
    AUTO(sample_walk_deinit) struct sample_walk walk;
    sample_walk_init(&walk, capture, mode);
    for (struct walked_sample sample; !ferror(out) && sample_walk_next(&walk, &sample);) {
        write_events_before(&jsonl, sample.time_ns);
        write_sample(&jsonl, &sample);
    }
    write_events_before(&jsonl, UINT64_MAX);
}

/* By stack id, the length of its frames in a line. A stack's caller has a lower id than it. */
static double *measure_stacks(const struct tables *tables)
{
    AUTO(heap_release) size_t *frames = xcalloc(tables->frames.count, sizeof *frames);
    double *stacks = xcalloc(tables->stacks.count, sizeof *stacks);
    for (uint32_t stack = 0; stack < tables->stacks.count; stack++) {
        struct stack_node node = tables_stack(tables, stack);
        if (!frames[node.frame]) {
            AUTO(heap_release) char *text = json_to_text(frame_to_json(tables, node.frame));
            frames[node.frame] = strlen(text) + strlen(",");
        }
        stacks[stack] = (double)frames[node.frame] + (node.caller ? stacks[node.caller] : 0);
    }
    return stacks;
}

/* The lines of a run without their frames. They differ in nothing but the digits of their times. */
static double measure_run(const struct sample *run, uint64_t interval_ns)
{
    char start[LONGEST_SAMPLE_START];
    size_t line = format_sample_start(run, run->time_ns, run->cpu_ns / run->count, start);
    double size = (double)(line + strlen("}\n")) * run->count;
    uint64_t last_ns = run->time_ns + (run->count - 1) * interval_ns;
    for (uint64_t power = 10; power <= last_ns; power *= 10) {
        if (power <= run->time_ns)
            continue;
        uint64_t longer_lines = (last_ns - power) / interval_ns + 1;
        size += (double)longer_lines;
    }
    return size;
}

double export_jsonl_size(const struct capture *capture, enum time_mode mode)
{
    AUTO(heap_release) double *stacks = measure_stacks(&capture->tables);
    double size = 0;
    ARRAY_EACH (thread, capture->threads)
        ARRAY_EACH (run, thread->samples)
            if (sample_weight(run, mode))
                size +=
                    measure_run(run, capture->info.interval_ns) + stacks[run->stack] * run->count;
    /* Events spell out their stacks too. */
    ARRAY_EACH (thread, capture->threads)
        ARRAY_EACH (allocation, thread->allocations)
            size += allocation->stack ? stacks[allocation->stack] : 0;
    ARRAY_EACH (exception, capture->exceptions)
        size += stacks[exception->stack];
    ARRAY_EACH (rethrow, capture->rethrows)
        size += stacks[rethrow->stack];
    for (enum outgoing_kind kind = 0; kind < OUTGOING_KINDS; kind++)
        ARRAY_EACH (call, capture->outgoing[kind])
            size += stacks[call->stack];
    ARRAY_EACH (event, capture->events)
        size += stacks[event->stack];
    ARRAY_EACH (log, capture->logs)
        size += stacks[log->stack];
    return size;
}
