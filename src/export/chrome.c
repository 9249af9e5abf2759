/* The trace event format of Perfetto and Chrome's DevTools. A frame is a slice that lasts while
 * neighbouring samples hold it, so each thread is a flame chart. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/units.h"
#include "export/chrome_calls.h"
#include "export/event_json.h"
#include "export/export.h"
#include "export/json.h"
#include "export/methods.h"
#include "os/process.h"

/* No real thread has this id. */
enum { GC_LANE = 0 };

struct chart {
    const struct capture *capture;
    const struct method_stacks *methods;
    char **labels;  /* by method: the "name" and "cat" of its slices */
    uint32_t *open; /* the methods of the slices begun and not ended, root first */
    uint32_t *path;
    FILE *out;
};

static double microseconds(uint64_t ns)
{
    return (double)ns / MICROSECOND;
}

/* Takes `event`, and adds the fields that all events have. */
static void write_event(FILE *out, const char *phase, uint32_t pid, uint32_t tid, uint64_t time_ns,
                        json_t *event)
{
    json_object_set_new(event, "ph", json_string(phase));
    json_object_set_new(event, "pid", json_integer(pid));
    json_object_set_new(event, "tid", json_integer(tid));
    json_object_set_new(event, "ts", json_real(microseconds(time_ns)));
    fputs(",\n", out);
    json_print(out, event);
}

static void write_name(FILE *out, const char *what, uint32_t pid, uint32_t tid, const char *name)
{
    if (*name)
        write_event(
            out, "M", pid, tid, 0,
            json_pack("{ss ss s{ss}}", "name", what, "cat", "__metadata", "args", "name", name));
}

/* Ends and begins slices until those of `node` are open. */
static void move_to(struct chart *chart, const struct thread_info *thread, uint32_t node,
                    uint64_t time_ns)
{
    method_path(chart->methods, node, &chart->path);
    size_t shared = 0;
    for (; shared < arrlenu(chart->open) && arrlenu(chart->path); shared++) {
        if (chart->open[shared] != arrlast(chart->path))
            break;
        (void)arrpop(chart->path);
    }
    char place[96];
    snprintf(place, sizeof place, "\"pid\":%u,\"tid\":%u,\"ts\":%" PRIu64 ".%03" PRIu64 "}",
             thread->pid, thread->tid, time_ns / MICROSECOND, time_ns % MICROSECOND);
    while (arrlenu(chart->open) > shared)
        fprintf(chart->out, ",\n{\"ph\":\"E\",%s,%s", chart->labels[arrpop(chart->open)], place);
    while (arrlenu(chart->path)) {
        uint32_t method = arrpop(chart->path);
        arrput(chart->open, method);
        fprintf(chart->out, ",\n{\"ph\":\"B\",%s,%s", chart->labels[method], place);
    }
}

/* A sample lasts exactly one interval, so that totals agree with the other formats. One that
 * comes a little early or late is laid against the one before. */
static void write_thread(struct chart *chart, const struct capture_thread *thread,
                         enum time_mode mode)
{
    uint64_t interval = chart->capture->info.interval_ns, end = 0;
    ARRAY_EACH (sample, thread->samples) {
        if (ferror(chart->out))
            return;
        if (!sample_weight(sample, mode))
            continue;
        if (sample->time_ns > end + interval / 2) {
            move_to(chart, &thread->info, 0, end);
            end = sample->time_ns;
        }
        move_to(chart, &thread->info, chart->methods->node_of[sample->stack], end);
        end += sample->count * interval;
    }
    move_to(chart, &thread->info, 0, end);
}

static void write_tracks(const struct capture *capture, FILE *out)
{
    const struct tables *tables = &capture->tables;
    ARRAY_EACH (process, capture->processes) {
        write_name(out, "process_name", process->pid, 0, tables_string(tables, process->name));
        if (capture->gc_pauses)
            write_name(out, "thread_name", process->pid, GC_LANE, "GC pauses");
    }
    ARRAY_EACH (thread, capture->threads)
        write_name(out, "thread_name", thread->info.pid, thread->info.tid,
                   tables_string(tables, thread->info.name));
    ARRAY_EACH (counter, capture->counters) {
        json_t *name = json_sprintf("%s%s%s", tables_string(tables, counter->name),
                                    counter->tags ? " " : "", tables_string(tables, counter->tags));
        write_event(out, "C", counter->pid, 0, counter->time_ns,
                    json_pack("{so ss s{sf}}", "name", name, "cat", "counter", "args", "value",
                              counter->value));
    }
    ARRAY_EACH (pause, capture->gc_pauses)
        write_event(out, "X", pause->pid, GC_LANE, pause->time_ns,
                    json_pack("{ss ss sf so}", "name", "GC pause", "cat", "gc", "dur",
                              microseconds(pause->duration_ns), "args", gc_to_json(tables, pause)));
    ARRAY_EACH (finding, capture->findings)
        write_event(out, "i", finding->pid, finding->threads ? *finding->threads : 0,
                    finding->time_ns,
                    json_pack("{ss ss ss so}", "name", tables_string(tables, finding->kind), "cat",
                              "finding", "s", "p", "args", finding_to_json(tables, finding)));
}

/* Takes `fields`. It is marked on its thread, or if it has none, across the process. */
static void write_instant(FILE *out, uint32_t pid, uint32_t tid, uint64_t time_ns,
                          const char *category, const char *name, json_t *fields)
{
    json_object_del(fields, "frames");
    write_event(out, "i", pid, tid, time_ns,
                json_pack("{ss ss ss so}", "name", name, "cat", category, "s", tid ? "t" : "p",
                          "args", fields));
}

/* Takes `name` and `fields`. Spans may overlap and change threads, so they are async slices. */
static void write_span(FILE *out, uint32_t pid, uint64_t id, uint64_t time_ns, uint64_t duration_ns,
                       const char *category, json_t *name, json_t *fields)
{
    json_object_del(fields, "frames");
    json_t *end = json_pack("{so ss s{so}}", "name", name, "cat", category, "id2", "local",
                            json_sprintf("0x%" PRIx64, id));
    json_t *begin = json_copy(end);
    json_object_set_new(begin, "args", fields);
    write_event(out, "b", pid, 0, time_ns, begin);
    write_event(out, "e", pid, 0, time_ns + duration_ns, end);
}

static void write_events(const struct capture *capture, FILE *out)
{
    const struct tables *tables = &capture->tables;
    ARRAY_EACH (thrown, capture->exceptions)
        write_instant(out, thrown->pid, thrown->tid, thrown->time_ns, "exception",
                      tables_string(tables, thrown->type), exception_to_json(tables, thrown));
    ARRAY_EACH (thrown, capture->rethrows)
        write_instant(out, thrown->pid, thrown->tid, thrown->time_ns, "rethrow",
                      tables_string(tables, thrown->type), exception_to_json(tables, thrown));
    ARRAY_EACH (log, capture->logs)
        write_instant(out, log->pid, log->tid, log->time_ns, "log",
                      tables_string(tables, log->category), log_to_json(tables, log));
    ARRAY_EACH (mark, capture->marks)
        write_instant(out, mark->pid, 0, mark->time_ns, "mark", tables_string(tables, mark->text),
                      json_object());
    ARRAY_EACH (firing, capture->triggers)
        write_instant(out, firing->pid, 0, firing->time_ns, "trigger",
                      tables_string(tables, firing->trigger),
                      firing_to_json(tables, firing, capture_await(capture, firing)));
    ARRAY_EACH (request, capture->requests)
        write_span(out, request->pid, request->id, request->time_ns, request->duration_ns,
                   "request",
                   json_sprintf("%s %s", tables_string(tables, request->method),
                                tables_string(tables, request->path)),
                   request_to_json(tables, request));
    for (enum outgoing_kind kind = 0; kind < OUTGOING_KINDS; kind++)
        ARRAY_EACH (call, capture->outgoing[kind])
            write_span(out, call->pid, call->id, call->time_ns, call->duration_ns,
                       outgoing_kind_name(kind), json_string(tables_string(tables, call->text)),
                       outgoing_to_json(tables, call));
    ARRAY_EACH (event, capture->events) {
        const char *name = tables_string(tables, event->name);
        if (event->pair)
            write_span(out, event->pid, event->pair, event->time_ns, event->duration_ns, "event",
                       json_string(name), event_to_json(tables, event));
        else
            write_instant(out, event->pid, event->tid, event->time_ns, "event", name,
                          event_to_json(tables, event));
    }
}

static char **make_labels(const struct method_stacks *methods)
{
    char **labels = NULL;
    for (uint32_t method = 0; method < methods->names.count; method++) {
        AUTO(heap_release) char *name = json_to_text(json_string(method_name(methods, method)));
        struct frame frame = tables_frame(methods->tables, methods->frame_of[method]);
        arrput(labels, xasprintf("\"name\":%s,\"cat\":\"%s\"", name,
                                 frame.kind == FRAME_MANAGED ? "managed" : "native"));
    }
    return labels;
}

void export_chrome(const struct capture *capture, enum time_mode mode, FILE *out)
{
    AUTO(method_stacks_deinit) struct method_stacks methods;
    method_stacks_init(&methods, &capture->tables);
    struct chart chart = {
        .capture = capture, .methods = &methods, .labels = make_labels(&methods), .out = out};

    /* Every later event can then begin with a comma. */
    fprintf(out,
            "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n{\"name\":\"process_sort_index\","
            "\"cat\":\"__metadata\",\"args\":{\"sort_index\":0},\"ph\":\"M\",\"pid\":%u,"
            "\"tid\":0,\"ts\":0}",
            capture->processes ? capture->processes->pid : 0);
    write_tracks(capture, out);
    write_events(capture, out);
    chrome_write_calls(capture, out);
    ARRAY_EACH (thread, capture->threads)
        write_thread(&chart, thread, mode);
    fputs("\n]}\n", out);
    strings_release(&chart.labels);
    arrfree(chart.open);
    arrfree(chart.path);
}

/* Whatever a stack has gained on the one before it is begun once, and ended once. */
double export_chrome_size(const struct capture *capture, enum time_mode mode)
{
    AUTO(method_stacks_deinit) struct method_stacks methods;
    method_stacks_init(&methods, &capture->tables);
    AUTO(strings_release) char **labels = make_labels(&methods);
    AUTO(heap_release) double *lengths = method_path_lengths(&methods, labels);
    double size = 0;
    ARRAY_EACH (thread, capture->threads) {
        double before = 0;
        ARRAY_EACH (sample, thread->samples) {
            if (!sample_weight(sample, mode))
                continue;
            double length = lengths[methods.node_of[sample->stack]];
            size += 2 * MAX(length - before, 0);
            before = length;
        }
    }
    return size;
}
