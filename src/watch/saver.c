#include "watch/saver.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/lens_writer.h"
#include "os/interrupt.h"
#include "os/output.h"
#include "os/process.h"
#include "os/self.h"
#include "report/report.h"
#include "snapshot/heap_snapshot.h"
#include "watch/excerpt.h"

/* Its share of the 40 MB that the recorder may use beside the ring. */
#define REPORT_BUDGET (16 * MEGABYTE)

/* The data that a page is expected to take, beside the page itself: a base, and then half as much
 * again as its capture, up to what REPORT_BUDGET can give. */
#define PAGE_DATA_BASE (8 * KILOBYTE)
#define MOST_PAGE_DATA (4 * MEGABYTE)

/* About the most that a summary of a heap takes in a file. */
#define HEAP_SUMMARY_SIZE (256 * KILOBYTE)

/* A report never reaches farther back than this many chunks. */
enum { MOST_CHUNKS_SHOWN = 1 << 13 };

struct copy {
    struct output output;
    struct chunk_place *chunks;
    struct origin origin;
    struct heap_set heaps;
    uint64_t start; /* the ring's position; 0 unless there is no room for all of the ring */
};

static void copy_release(struct copy *copy)
{
    output_release(&copy->output);
    arrfree(copy->chunks);
    heap_set_deinit(&copy->heaps);
}

static uint64_t focus_of(const struct saver *saver)
{
    return saver->hits ? saver->hits->time_ns : saver->end_ns;
}

/* `origin` is NULL for a file, whose reader applies it. */
static void put_ending(const struct saver *saver, uint64_t end_ns, const struct origin *origin,
                       struct tables *tables, struct sink *sink)
{
    ARRAY_EACH (hit, saver->hits) {
        struct record record = {.type = RECORD_TRIGGER,
                                .trigger = {hit->time_ns, hit->pid, hit->tid,
                                            tables_add_string(tables, hit->trigger->text),
                                            tables_add_string(tables, hit->detail)}};
        if (hit->time_ns <= end_ns && (!origin || origin_apply(origin, &record)))
            sink->put(sink, &record);
    }
    SINK_PUT(sink, RECORD_END,
             .end = {end_ns - (origin ? origin->time_ns : 0), 0,
                     tables_add_string(tables, saver->reason)});
}

/* A trigger's text, and for an exception or a crash also its kind. That is the detail up to its
 * first colon, without the numbers that differ from one time to the next. */
static uint64_t cause_of(const struct trigger_hit *hit)
{
    AUTO(array_release) char *text = NULL;
    text_append(&text, "%s\n", hit->trigger->text);
    enum trigger_kind kind = hit->trigger->kind;
    if (kind == TRIGGER_EXCEPTION || kind == TRIGGER_CRASH)
        for (const char *at = hit->detail; *at && *at != ':'; at++)
            if (!isdigit((unsigned char)*at))
                arrput(text, *at);
    return hash_bytes(text, arrlenu(text));
}

/* Equal for captures that have the same set of causes. */
static uint64_t incident_of(const struct saver *saver)
{
    if (!saver->hits)
        return hash_bytes(saver->reason, strlen(saver->reason));
    AUTO(interner_deinit) struct interner seen = {.key_size = sizeof(uint64_t)};
    uint64_t incident = 0;
    ARRAY_EACH (hit, saver->hits) {
        uint64_t cause = cause_of(hit);
        uint32_t known = seen.count;
        if (interner_add(&seen, &cause) == known)
            incident ^= cause;
    }
    return incident;
}

static enum file_role role_of(const struct saver *saver)
{
    if (saver->requested)
        return FILE_REQUESTED;
    return !saver->hits && interrupt_seen() ? FILE_ENDING : FILE_FIRST;
}

/* At the most, what a capture takes beside the ring's chunks. */
static uint64_t framing_size(const struct saver *saver)
{
    uint64_t size = KILOBYTE + (saver->adds_heap ? arrlenu(saver->pids) * HEAP_SUMMARY_SIZE : 0);
    ARRAY_EACH (hit, saver->hits)
        size += 64 + strlen(hit->trigger->text) + strlen(hit->detail);
    return size;
}

/* How many bytes of the ring fit in `room`, together with their page. */
static uint64_t ring_bytes_within(const struct saver *saver, uint64_t room)
{
    room -= MIN(room, report_html_size(NULL) + PAGE_DATA_BASE + framing_size(saver));
    return MAX(room / 5 * 2, room - MIN(room, MOST_PAGE_DATA));
}

uint64_t saver_least_disk(void)
{
    return roundup(report_html_size(NULL) + 64 * KILOBYTE, 16 * KILOBYTE);
}

/* The first position from which the rest of the ring takes at most `size`. It is never past the
 * chunk of the latest hit, without which the capture would show nothing. */
static uint64_t find_start(const struct saver *saver, uint64_t size)
{
    uint64_t needed_ns = saver->hits ? arrlast(saver->hits).time_ns : saver->end_ns;
    AUTO(array_release) uint8_t *chunk = NULL;
    uint64_t start = 0, position = 0, time_ns;
    while (saver->end - start > size || !position) {
        if (!ring_read(saver->ring, &position, saver->end, &chunk, &time_ns) || time_ns > needed_ns)
            break;
        start = position - arrlenu(chunk) - RING_LABEL_SIZE;
    }
    return start;
}

/* Deletes earlier captures if need be. Where that is not enough, the ring's oldest part is left
 * out. */
static bool make_room(const struct saver *saver, struct copy *copy, struct error *err)
{
    struct retention *retention = saver->retention;
    struct new_capture capture = {&copy->output, role_of(saver), incident_of(saver), saver->in_use};
    if (!retention_begin(retention, &capture, err))
        return false;
    uint64_t room = ring_bytes_within(saver, retention_room(retention));
    uint64_t share = retention_share(retention, room), size = saver->size;
    uint64_t start = size > share ? find_start(saver, share) : 0;
    if (saver->end - start < size) {
        copy->start = start;
        size = saver->end - start;
    }
    if (size > room)
        return retention_refuse(retention, &copy->output, size + report_html_size(NULL), err);
    return retention_admit(retention, &copy->output, size + framing_size(saver), err);
}

/* A heap text for a capture that holds only the end of the ring. */
static char *describe_shortening(const struct saver *saver, const struct copy *copy)
{
    return xasprintf("%s holds only the ring's last %s (%s of %s), for lack of room on the disk or "
                     "under --max-disk %s",
                     path_file_name(saver->capture_path),
                     duration_format(saver->end_ns - copy->origin.time_ns).text,
                     size_format(saver->end - copy->start).text, size_format(saver->size).text,
                     size_format(saver->retention->max_disk).text);
}

static void remember_chunk(const struct saver *saver, struct copy *copy, struct chunk_place place)
{
    if (arrlenu(copy->chunks) >= 2 * MOST_CHUNKS_SHOWN && place.time_ns < focus_of(saver))
        arrdeln(copy->chunks, 0, MOST_CHUNKS_SHOWN);
    arrput(copy->chunks, place);
}

static bool write_capture(const struct saver *saver, struct copy *copy, struct error *err)
{
    FILE *file = copy->output.file;
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables);
    AUTO(lens_writer_deinit) struct lens_writer writer;
    lens_writer_init(&writer, &tables, file);
    AUTO(array_release) uint8_t *chunk = NULL;
    uint64_t time_ns, overtaken = 0;
    for (uint64_t position = copy->start, before = 0;
         !ferror(file) && ring_read(saver->ring, &position, saver->end, &chunk, &time_ns);
         before = position) {
        if (!before) {
            copy->origin = (struct origin){time_ns, saver->end_utc_ns - (saver->end_ns - time_ns),
                                           saver->interval_ns};
            lens_writer_set_origin(&writer, &copy->origin);
            lens_writer_flush(&writer);
        } else {
            overtaken += position - before - arrlenu(chunk) - RING_LABEL_SIZE;
        }
        remember_chunk(saver, copy,
                       (struct chunk_place){(uint64_t)ftello(file), arrlenu(chunk), time_ns});
        fwrite(chunk, 1, arrlenu(chunk), file);
    }
    if (!copy->chunks)
        return error_set(err, "cannot write %s: the ring holds none of it; give a larger --buffer",
                         saver->capture_path);
    if (overtaken)
        SINK_PUT(&writer.sink, RECORD_LOST,
                 .lost = {saver->end_ns, overtaken, 0, tables_add_string(&tables, "ring bytes")});
    if (copy->start) {
        AUTO(heap_release) char *text = describe_shortening(saver, copy);
        SINK_PUT(&writer.sink, RECORD_NOTE,
                 .note = {.time_ns = saver->end_ns, .text = tables_add_string(&tables, text)});
    }
    if (saver->adds_heap) {
        heap_set_take(&copy->heaps, saver->pids);
        heap_set_send(&copy->heaps, saver->end_ns, &tables, &writer.sink);
    }
    put_ending(saver, saver->end_ns, NULL, &tables, &writer.sink);
    lens_writer_flush(&writer);
    if (!output_publish(&copy->output, err))
        return false;
    retention_add(saver->retention, &copy->output);
    return true;
}

static void note_excerpt(const struct saver *saver, const struct excerpt *excerpt,
                         uint64_t whole_ns, struct capture *capture)
{
    uint64_t shown_ns = excerpt->end_ns - excerpt->origin.time_ns;
    if (shown_ns == whole_ns && !excerpt->left_out)
        return;
    AUTO(array_release) char *text = NULL;
    text_append(&text,
                "To keep the recorder's memory small, this report shows %s of the capture's %s",
                duration_format(shown_ns).text, duration_format(whole_ns).text);
    if (excerpt->left_out)
        text_append(&text, ", and leaves out %" PRIu64 " of its most frequent events",
                    excerpt->left_out);
    text_append(&text, ". For all of it, run: clrlens report %s",
                path_file_name(saver->capture_path));
    SINK_PUT(&capture->sink, RECORD_NOTE, .note.text = tables_add_string(&capture->tables, text));
}

static bool write_report(const struct saver *saver, const struct copy *copy, struct error *err)
{
    AUTO(capture_deinit) struct capture capture;
    capture_init(&capture);
    struct excerpt excerpt = {
        .file = fileno(copy->output.file),
        .chunks = copy->chunks,
        .budget = REPORT_BUDGET,
        .focus_ns = focus_of(saver),
        .focus_tid = saver->hits ? saver->hits->tid : 0,
        .origin = copy->origin,
        .end_ns = saver->end_ns,
    };
    excerpt_load(&excerpt, &capture);
    note_excerpt(saver, &excerpt, saver->end_ns - copy->origin.time_ns, &capture);
    if (copy->start) {
        AUTO(heap_release) char *text = describe_shortening(saver, copy);
        SINK_PUT(&capture.sink, RECORD_NOTE, .note.text = tables_add_string(&capture.tables, text));
    }
    if (saver->adds_heap)
        heap_set_send(&copy->heaps, excerpt.end_ns - excerpt.origin.time_ns, &capture.tables,
                      &capture.sink);
    put_ending(saver, excerpt.end_ns, &excerpt.origin, &capture.tables, &capture.sink);
    capture_finish(&capture);
    AUTO(array_release) uint8_t *packed = report_pack(&capture, NULL);
    AUTO(output_release) struct output page = {0};
    if (!output_open(&page, saver->report_path, err) ||
        !retention_admit(saver->retention, &page, report_html_size(packed), err) ||
        !report_publish_html(packed, &page, err))
        return false;
    retention_add(saver->retention, &page);
    return true;
}

static void write_files(struct saver *saver, struct copy *copy)
{
    struct error *err = &saver->error;
    if (!output_open(&copy->output, saver->capture_path, err))
        return;
    saver->capture_written = make_room(saver, copy, err) && write_capture(saver, copy, err);
    saver->report_written = saver->capture_written && write_report(saver, copy, err);
    char *deletions = retention_end(saver->retention);
    if (deletions)
        arrput(saver->notices, deletions);
    if (saver->capture_written && copy->start)
        arrput(saver->notices, describe_shortening(saver, copy));
}

static void save(void *saver)
{
    struct copy copy = {0};
    write_files(saver, &copy);
    copy_release(&copy);
    self_trim_heap();
}

void saver_start(struct saver *saver)
{
    saver->worker = worker_start(save, saver);
    if (!saver->worker)
        error_errno(&saver->error, "cannot start a thread to write %s", saver->capture_path);
}

bool saver_has_finished(struct saver *saver)
{
    return worker_has_finished(&saver->worker);
}

void saver_deinit(struct saver *saver)
{
    free(saver->capture_path);
    free(saver->report_path);
    arrfree(saver->pids);
    strings_release(&saver->in_use);
    strings_release(&saver->notices);
}
