#include "report/snapshot_text.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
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

void snapshot_print(const struct snapshot *snapshot, struct snapshot_style style, FILE *out)
{
    const struct tables *tables = &snapshot->tables;
    const struct printer printer = {snapshot, tables, style, out};
    const char *ending = snapshot->findings || snapshot->notes ? "" : ", no findings";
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
    print_threads(&printer);
}
