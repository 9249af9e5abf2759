#include "report/snapshot_text.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "capture/finding_kinds.h"
#include "report/await_text.h"
#include "report/coverage.h"
#include "report/thread_text.h"

static void print_finding(const struct printer *printer, const struct finding *finding)
{
    const struct tables *tables = printer->tables;
    AUTO(heap_release)
    char *title = xasprintf("%s: %s", tables_string(tables, finding->kind),
                            tables_string(tables, finding->summary));
    fputc('\n', printer->out);
    print_line(printer, RED, title);
    AUTO(heap_release) char *evidence = xstrdup(tables_string(tables, finding->evidence));
    char *rest = evidence;
    for (const char *fact; (fact = strtok_r(NULL, "\n", &rest));)
        text_print(printer->out, "    %s\n", fact);
    const char *method = tables_string(tables, finding->method);
    if (*method && strcmp(method, FRAME_UNKNOWN) != 0)
        text_print(printer->out, "    Look at %s\n", method);
}

static enum await_detail detail_of(const struct printer *printer)
{
    if (printer->style.every_frame)
        return AWAITS_EVERY_FRAME;
    ARRAY_EACH (finding, printer->snapshot->findings)
        if (strcmp(tables_string(printer->tables, finding->kind),
                   finding_traits(FINDING_REQUEST_STALL)->name) == 0)
            return AWAITS_BESIDE_FINDING;
    return AWAITS_BRIEF;
}

static void print_awaits(const struct printer *printer)
{
    static const char *const colours[] = {
        [LINE_HEADING] = BOLD, [LINE_OWN] = BOLD, [LINE_PLAIN] = NULL, [LINE_FAINT] = DIM};
    AUTO(await_lines_release)
    struct await_line *lines =
        await_lines(&printer->snapshot->awaits, printer->tables, detail_of(printer));
    ARRAY_EACH (line, lines)
        print_line(printer, line->text ? colours[line->weight] : NULL,
                   line->text ? line->text : "");
}

void snapshot_print_rest(const struct snapshot *snapshot, const uint32_t *shown_summaries,
                         size_t shown_notes, struct snapshot_style style, FILE *out)
{
    const struct printer printer = {snapshot, &snapshot->tables, style, out};
    for (size_t i = shown_notes; i < arrlenu(snapshot->notes); i++)
        text_print(out, "Note: %s\n", tables_string(printer.tables, snapshot->notes[i]));
    ARRAY_EACH (finding, snapshot->findings) {
        bool was_shown = false;
        ARRAY_EACH (summary, shown_summaries)
            was_shown |= *summary == finding->summary;
        if (!was_shown)
            print_finding(&printer, finding);
    }
    print_awaits(&printer);
}

void snapshot_print(const struct snapshot *snapshot, struct snapshot_style style, FILE *out)
{
    const struct tables *tables = &snapshot->tables;
    const struct printer printer = {snapshot, tables, style, out};
    const char *ending =
        snapshot->findings || snapshot->notes || style.is_partial ? "" : ", no findings";
    text_print(out, "%s (%sprocess %u, .NET %s): %zu threads%s\n",
               tables_string(tables, snapshot->process.name),
               snapshot->is_of_dump ? "a dump of " : "", snapshot->process.pid,
               tables_string(tables, snapshot->process.runtime), arrlenu(snapshot->threads),
               ending);
    if (!snapshot->findings)
        coverage_print(tables, &snapshot->process, 1, out);
    if (!snapshot->findings && snapshot->process.sought && !snapshot->is_of_dump)
        fputs("This was one moment: `clrlens record` also finds what comes and goes.\n", out);
    ARRAY_EACH (note, snapshot->notes)
        text_print(out, "Note: %s\n", tables_string(tables, *note));
    ARRAY_EACH (finding, snapshot->findings)
        print_finding(&printer, finding);
    print_awaits(&printer);
    print_threads(&printer);
}
