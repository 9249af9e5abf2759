#include "report/overview.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

/* Below this share of one core, CPU time is the runtime's housekeeping. */
#define QUIET_CORES 0.02

static void warn_of_damage(struct overview *overview, const struct capture *capture)
{
    if (capture->damage.cut)
        arrput(overview->warnings, xasprintf("The capture is cut short: this is its first %s.",
                                             duration_format(capture->duration_ns).text));
    if (capture->damage.parts_skipped)
        arrput(overview->warnings, xasprintf("The capture is damaged: skipped %u of its chunks.",
                                             capture->damage.parts_skipped));
}

static char *describe_loss(const char *source, uint64_t count)
{
    if (strcmp(source, "intervals") == 0)
        return xasprintf("The recorder fell behind, and missed %" PRIu64 " of its intervals.",
                         count);
    bool is_plural = text_ends_with(source, "s");
    return xasprintf("Lost while recording: %" PRIu64 " %s%s.", count, source,
                     is_plural ? "" : " records");
}

static void warn_of_losses(struct overview *overview, const struct capture *capture)
{
    AUTO(heap_release) uint64_t *lost = xcalloc(capture->tables.strings.count, sizeof *lost);
    ARRAY_EACH (loss, capture->losses)
        lost[loss->source] += loss->count;
    for (uint32_t source = 0; source < capture->tables.strings.count; source++)
        if (lost[source])
            arrput(overview->warnings,
                   describe_loss(tables_string(&capture->tables, source), lost[source]));
}

static void add_note(struct overview *overview, const struct capture *capture, struct note note)
{
    const char *text = tables_string(&capture->tables, note.text);
    AUTO(heap_release) char *pid = xasprintf(" %u", note.pid);
    bool needs_pid = note.pid && arrlenu(capture->processes) > 1 && !strstr(text, pid);
    arrput(overview->notes, needs_pid ? xasprintf("pid %u: %s", note.pid, text) : xstrdup(text));
}

void overview_init(struct overview *overview, const struct capture *capture)
{
    *overview = (struct overview){0};
    ARRAY_EACH (thread, capture->threads) {
        overview->samples += thread->sample_count;
        ARRAY_EACH (sample, thread->samples)
            overview->running_samples += sample_weight(sample, MODE_CPU);
    }
    double cpu_ns = (double)overview->running_samples * (double)capture->info.interval_ns;
    overview->mode = cpu_ns > QUIET_CORES * (double)capture->duration_ns ? MODE_CPU : MODE_WALL;
    warn_of_damage(overview, capture);
    warn_of_losses(overview, capture);
    ARRAY_EACH (note, capture->notes)
        add_note(overview, capture, *note);
}

void overview_deinit(struct overview *overview)
{
    ARRAY_EACH (warning, overview->warnings)
        free(*warning);
    ARRAY_EACH (note, overview->notes)
        free(*note);
    arrfree(overview->warnings);
    arrfree(overview->notes);
}
