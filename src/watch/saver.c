#include "watch/saver.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/lens_writer.h"
#include "os/output.h"
#include "report/report.h"
#include "watch/excerpt.h"

/* Its share of the 40 MB that the recorder may use beside the ring. */
#define REPORT_BUDGET (16 * MEGABYTE)

/* A report never reaches farther back than this many chunks. */
enum { MOST_CHUNKS_SHOWN = 1 << 13 };

struct copy {
    struct output output;
    struct chunk_place *chunks;
    struct origin origin;
};

static void copy_release(struct copy *copy)
{
    output_release(&copy->output);
    arrfree(copy->chunks);
}

static uint64_t focus_of(const struct saver *saver)
{
    return saver->occasions ? saver->occasions->time_ns : saver->end_ns;
}

/* `origin` is NULL for a file, whose reader applies it. */
static void put_ending(const struct saver *saver, uint64_t end_ns, const struct origin *origin,
                       struct tables *tables, struct sink *sink)
{
    ARRAY_EACH (occasion, saver->occasions) {
        struct record record = {.type = RECORD_TRIGGER,
                                .trigger = {occasion->time_ns, occasion->pid, occasion->tid,
                                            tables_add_string(tables, occasion->trigger->text),
                                            tables_add_string(tables, occasion->detail)}};
        if (occasion->time_ns <= end_ns && (!origin || origin_apply(origin, &record)))
            sink->put(sink, &record);
    }
    SINK_PUT(sink, RECORD_END,
             .end = {end_ns - (origin ? origin->time_ns : 0), 0,
                     tables_add_string(tables, saver->reason)});
}

/* Filling the disk, even for a moment, could harm the target. */
static bool check_room(const struct saver *saver, const struct output *output, struct error *err)
{
    struct statvfs disk;
    if (fstatvfs(fileno(output->file), &disk) != 0 || !disk.f_blocks ||
        disk.f_bavail * disk.f_frsize >= saver->size)
        return true;
    return error_set(err,
                     "cannot write %s: the disk is full (no space for %s); free some space, or "
                     "choose another place with -o",
                     saver->capture_path, size_format(saver->size).text);
}

static void remember_chunk(const struct saver *saver, struct copy *copy, struct chunk_place place)
{
    if (arrlenu(copy->chunks) >= 2 * MOST_CHUNKS_SHOWN && place.time_ns < focus_of(saver))
        arrdeln(copy->chunks, 0, MOST_CHUNKS_SHOWN);
    arrput(copy->chunks, place);
}

static bool write_capture(const struct saver *saver, struct copy *copy, struct error *err)
{
    if (!output_open(&copy->output, saver->capture_path, err) ||
        !check_room(saver, &copy->output, err))
        return false;
    FILE *file = copy->output.file;
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables);
    AUTO(lens_writer_deinit) struct lens_writer writer;
    lens_writer_init(&writer, &tables, file);
    AUTO(array_release) uint8_t *chunk = NULL;
    uint64_t time_ns, overtaken = 0;
    for (uint64_t position = 0, before = 0;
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
    put_ending(saver, saver->end_ns, NULL, &tables, &writer.sink);
    lens_writer_flush(&writer);
    return output_publish(&copy->output, err);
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
        .focus_tid = saver->occasions ? saver->occasions->tid : 0,
        .origin = copy->origin,
        .end_ns = saver->end_ns,
    };
    excerpt_load(&excerpt, &capture);
    note_excerpt(saver, &excerpt, saver->end_ns - copy->origin.time_ns, &capture);
    put_ending(saver, excerpt.end_ns, &excerpt.origin, &capture.tables, &capture.sink);
    capture_finish(&capture);
    return report_write_html(&capture, NULL, saver->report_path, err);
}

static void *save(void *argument)
{
    struct saver *saver = argument;
    struct copy copy = {0};
    saver->capture_written = write_capture(saver, &copy, &saver->error);
    saver->report_written = saver->capture_written && write_report(saver, &copy, &saver->error);
    copy_release(&copy);
    malloc_trim(0);
    return NULL;
}

void saver_start(struct saver *saver)
{
    /* Signals are for the recording thread, whose sleep they end. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&saver->thread, NULL, save, saver);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    saver->running = !failure;
    if (failure)
        error_set(&saver->error, "cannot start a thread to write %s: %s", saver->capture_path,
                  strerror(failure));
}

bool saver_has_finished(struct saver *saver)
{
    saver->running = saver->running && pthread_tryjoin_np(saver->thread, NULL) != 0;
    return !saver->running;
}
