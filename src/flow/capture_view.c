/* Packing a chunk takes about as long as filling one, so a second thread does it. */
#include <threads.h>

#include "base/alloc.h"
#include "base/units.h"
#include "capture/lens_writer.h"
#include "flow/views.h"
#include "os/output.h"

#define FLUSH_EVERY (500 * MILLISECOND)

enum { CHUNK_BYTES = 1 << 20, LEAST_CHUNKS = 16 };

/* The file takes no more calls once it lacks room for this many chunks: one that is being written,
 * the next, and the notes at the end. */
enum { CHUNKS_OF_HEADROOM = 3 };

struct capture_view {
    struct flow_view view;
    struct output output;
    struct capture_limit *limit;
    size_t chunk_bytes;
    struct lens_writer writer;
    struct record info;
    struct process_info *processes;
    struct named_thread {
        uint64_t key; /* pid:32 tid:32 */
        uint32_t name;
        bool is_in_chunk;
    } * threads;
    uint64_t last_thread, next_flush;

    thrd_t packer;
    uint8_t *full_chunk;  /* while there is one, it, the file and `failure` are the packer's */
    struct error failure; /* of a write */
};

static int write_full_chunk(void *context)
{
    struct capture_view *capture = context;
    AUTO(array_release) uint8_t *whole = lens_chunk_pack(capture->full_chunk);
    struct error *failure = &capture->failure;
    if (!failure->message[0] &&
        output_may_grow(&capture->output, arrlenu(whole), capture->limit->max_disk, failure) ==
            GROWTH_ALLOWED)
        output_write(&capture->output, whole, arrlenu(whole), failure);
    return 0;
}

static void await_packer(struct capture_view *capture)
{
    if (capture->full_chunk)
        thrd_join(capture->packer, NULL);
    arrfree(capture->full_chunk);
}

static void check_room(struct capture_view *capture)
{
    struct capture_limit *limit = capture->limit;
    if (limit->growth == GROWTH_ALLOWED)
        limit->growth = output_may_grow(&capture->output, CHUNKS_OF_HEADROOM * capture->chunk_bytes,
                                        limit->max_disk, &limit->refusal);
}

static void end_chunk(struct capture_view *capture, bool in_background)
{
    await_packer(capture);
    check_room(capture);
    capture->full_chunk = lens_writer_take_chunk(&capture->writer);
    if (capture->full_chunk && (!in_background || thrd_create(&capture->packer, write_full_chunk,
                                                              capture) != thrd_success)) {
        write_full_chunk(capture);
        arrfree(capture->full_chunk);
    }
    for (size_t i = 0; i < hmlenu(capture->threads); i++)
        capture->threads[i].is_in_chunk = false;
    capture->last_thread = 0;
}

/* Each chunk can be read alone. */
static struct sink *open_chunk(struct capture_view *capture)
{
    struct sink *sink = &capture->writer.sink;
    if (capture->writer.chunk)
        return sink;
    arrsetcap(capture->writer.chunk, CHUNK_BYTES + CHUNK_BYTES / 8);
    sink->put(sink, &capture->info);
    ARRAY_EACH (process, capture->processes)
        SINK_PUT(sink, RECORD_PROCESS, .process = *process);
    return sink;
}

static void end(struct call_sink *self, const struct call *call)
{
    struct capture_view *capture = (struct capture_view *)self;
    if (capture->limit->growth != GROWTH_ALLOWED) {
        capture->limit->calls_left_out++;
        return;
    }
    struct sink *sink = open_chunk(capture);
    uint64_t key = (uint64_t)call->pid << 32 | call->tid;
    struct named_thread *thread =
        key == capture->last_thread ? NULL : hmgetp_null(capture->threads, key);
    capture->last_thread = key;
    if (thread && !thread->is_in_chunk) {
        thread->is_in_chunk = true;
        SINK_PUT(sink, RECORD_THREAD, .thread = {call->pid, call->tid, thread->name});
    }
    SINK_PUT(sink, RECORD_CALL, .call = call_to_record(call));
    if (arrlenu(capture->writer.chunk) >= capture->chunk_bytes)
        end_chunk(capture, true);
}

static void put(struct flow_view *self, const struct record *record)
{
    struct capture_view *capture = (struct capture_view *)self;
    if (record->type == RECORD_CAPTURE) {
        capture->info = *record;
    } else if (record->type == RECORD_THREAD) {
        uint64_t key = (uint64_t)record->thread.pid << 32 | record->thread.tid;
        hmputs(capture->threads, ((struct named_thread){key, record->thread.name, false}));
        capture->last_thread = 0;
    } else {
        struct sink *sink = open_chunk(capture);
        sink->put(sink, record);
    }
    if (record->type == RECORD_PROCESS)
        arrput(capture->processes, record->process);
}

/* Until a process is traced, what the path held stays. */
static bool flush(struct capture_view *capture, struct error *err)
{
    end_chunk(capture, false);
    if (capture->failure.message[0])
        return error_set(err, "%s", capture->failure.message);
    return !capture->processes || output_publish(&capture->output, err);
}

static bool tick(struct flow_view *self, uint64_t now_ns, struct error *err)
{
    struct capture_view *capture = (struct capture_view *)self;
    if (now_ns < capture->next_flush)
        return true;
    capture->next_flush = now_ns + FLUSH_EVERY;
    return flush(capture, err);
}

static bool finish(struct flow_view *self, struct error *err)
{
    struct capture_view *capture = (struct capture_view *)self;
    bool is_written = flush(capture, err);
    lens_writer_deinit(&capture->writer);
    output_release(&capture->output);
    arrfree(capture->processes);
    hmfree(capture->threads);
    free(capture);
    return is_written;
}

struct flow_view *capture_view_create(const struct tables *tables, const char *path,
                                      struct capture_limit *limit, struct error *err)
{
    struct capture_view *capture = xcalloc(1, sizeof *capture);
    capture->limit = limit;
    capture->chunk_bytes = MIN(CHUNK_BYTES, limit->max_disk / LEAST_CHUNKS);
    size_t headroom = CHUNKS_OF_HEADROOM * capture->chunk_bytes;
    if (!output_open(&capture->output, path, err) ||
        output_may_grow(&capture->output, headroom, limit->max_disk, err) != GROWTH_ALLOWED) {
        output_release(&capture->output);
        free(capture);
        return NULL;
    }
    capture->view = (struct flow_view){{.wants_json = true, .end = end}, put, tick, finish};
    lens_writer_init(&capture->writer, tables, capture->output.file);
    capture->writer.chunk_full = SIZE_MAX;
    return &capture->view;
}
