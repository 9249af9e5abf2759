/* make_capture FILE SECONDS THREADS [NAME]
 * Writes a capture with known contents, a chunk a second. In each second, every thread has 30
 * running samples in Shop.Cart.Add (on two lines), 10 in NAME, 5 with no stack, and sleeps for 55.
 * NAME is also the name of the process and of every thread. */
#include "base/alloc.h"
#include "base/units.h"
#include "capture/lens_writer.h"

enum { PID = 100 };

static uint32_t call(struct tables *tables, uint32_t caller, const char *name, uint32_t line)
{
    struct frame frame = {.name = tables_add_string(tables, name),
                          .module = tables_add_string(tables, "Shop.dll"),
                          .signature = tables_add_string(tables, "(int count)"),
                          .file = tables_add_string(tables, "/src/Shop.cs"),
                          .line = line,
                          .kind = FRAME_MANAGED,
                          .application = 1};
    return tables_add_stack(tables, caller, tables_add_frame(tables, &frame));
}

static void put_samples(struct sink *sink, struct tables *tables, uint64_t time_ns, uint32_t tid,
                        const char *name)
{
    uint32_t start = tables_add_stack(tables, 0, tables_add_label(tables, "clone3"));
    uint32_t loop = call(tables, start, "Shop.Program.Main", 3);
    const struct sample runs[] = {
        {.count = 20, .cpu_ns = 200000007, .stack = call(tables, loop, "Shop.Cart.Add", 12)},
        {.count = 10, .cpu_ns = 100000000, .stack = call(tables, loop, "Shop.Cart.Add", 13)},
        {.count = 10, .cpu_ns = 100000000, .stack = call(tables, loop, name, 20)},
        {.count = 5, .state = STATE_RUNNABLE},
        {.count = 55,
         .state = STATE_BLOCKED,
         .wait = WAIT_SLEEP,
         .stack = call(tables, loop, "Shop.Cart.Rest", 30)},
    };
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        struct sample sample = runs[i];
        sample.time_ns = time_ns;
        sample.pid = PID;
        sample.tid = tid;
        SINK_PUT(sink, RECORD_SAMPLE, .sample = sample);
        time_ns += 10 * MILLISECOND * sample.count;
    }
}

static void put_events(struct sink *sink, struct tables *tables, uint32_t name)
{
    AUTO(array_release) uint32_t *tids = NULL;
    arrput(tids, PID);
    SINK_PUT(
        sink, RECORD_COUNTER,
        .counter = {50 * MILLISECOND, 40.5, PID, .name = tables_add_string(tables, COUNTER_CPU)});
    SINK_PUT(sink, RECORD_GC, .gc = {150 * MILLISECOND, 2 * MILLISECOND, .pid = PID});
    SINK_PUT(sink, RECORD_FINDING,
             .finding = {.time_ns = 250 * MILLISECOND,
                         .duration_ns = 100 * MILLISECOND,
                         .pid = PID,
                         .kind = tables_add_string(tables, "busy-thread"),
                         .summary = name,
                         .evidence = tables_add_string(tables, "first\nsecond"),
                         .method = name,
                         .threads = tids});
    SINK_PUT(sink, RECORD_LOST,
             .lost = {350 * MILLISECOND, 17, PID, tables_add_string(tables, "perf")});
    SINK_PUT(sink, RECORD_NOTE, .note = {450 * MILLISECOND, PID, name});
}

int main(int argc, char **argv)
{
    AUTO(file_release) FILE *file = argc >= 4 ? fopen(argv[1], "w") : NULL;
    if (!file)
        return 2;
    uint64_t seconds = strtoull(argv[2], NULL, 10), threads = strtoull(argv[3], NULL, 10);
    const char *text = argc > 4 ? argv[4] : "Shop.Cart.Pay";
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables);
    AUTO(lens_writer_deinit) struct lens_writer writer;
    lens_writer_init(&writer, &tables, file);
    struct sink *sink = &writer.sink;
    uint32_t name = tables_add_string(&tables, text), perf = tables_add_string(&tables, "perf");
    for (uint64_t second = 0; second < seconds; second++) {
        SINK_PUT(sink, RECORD_CAPTURE,
                 .capture = {.start_utc_ns = 1700000000250 * MILLISECOND,
                             .interval_ns = 10 * MILLISECOND});
        SINK_PUT(sink, RECORD_PROCESS, .process = {.pid = PID, .name = name, .sampler = perf});
        for (uint32_t tid = PID; tid < PID + threads; tid++) {
            SINK_PUT(sink, RECORD_THREAD, .thread = {PID, tid, name});
            put_samples(sink, &tables, second * SECOND, tid, text);
        }
        if (second == 0)
            put_events(sink, &tables, name);
        if (second == seconds - 1)
            SINK_PUT(sink, RECORD_END, .end = {.time_ns = seconds * SECOND});
        lens_writer_flush(&writer);
    }
    return ferror(file);
}
