#include "snapshot/heap_snapshot.h"

#include "base/alloc.h"
#include "capture/heap_records.h"
#include "clr/discover.h"
#include "target/dump.h"

enum { TYPES_EXPLAINED_IN_CAPTURE = MOST_RETAINERS };

static void describe(struct heap_subject *subject, struct tables *tables)
{
    struct clr *clr = subject->clr;
    AUTO(dotnet_process_release) struct dotnet_process facts = {0};
    dotnet_process_name(clr->target, &clr->maps, &facts);
    subject->process =
        (struct process_info){.pid = (uint32_t)clr->target->pid,
                              .name = tables_add_string(tables, facts.name),
                              .runtime = tables_add_string(tables, clr->identity.version)};
}

bool heap_subject_attach(struct heap_subject *subject, pid_t pid, struct tables *tables,
                         struct error *err)
{
    struct attach_failure failure;
    *subject =
        (struct heap_subject){.clr = clr_attach(pid, &failure), .process.pid = (uint32_t)pid};
    if (subject->clr)
        describe(subject, tables);
    else
        *err = failure.error;
    return subject->clr;
}

bool heap_subject_open_dump(struct heap_subject *subject, const char *path,
                            const char *const *folders, struct tables *tables, struct error *err)
{
    *subject = (struct heap_subject){0};
    struct dump *dump = dump_open(path, folders, err);
    if (!dump)
        return error_wrap(err, "cannot read %s", path);
    struct attach_failure failure;
    subject->clr = clr_open(&dump->target, &failure);
    if (!subject->clr)
        return error_set(err, "cannot read %s: %.900s", path, failure.error.message);
    describe(subject, tables);
    return true;
}

void heap_subject_deinit(struct heap_subject *subject)
{
    clr_release(&subject->clr);
    survey_baseline_deinit(&subject->baseline);
    heap_summary_deinit(&subject->summary);
    strings_release(&subject->notes);
}

bool heap_subject_begin(struct heap_subject *subject, const struct survey_options *options,
                        struct tables *tables, struct error *err)
{
    subject->has_baseline = survey_begin(subject->clr, options, tables, &subject->baseline, err);
    return subject->has_baseline ||
           error_wrap(err, "cannot read the heap of process %u", subject->process.pid);
}

bool heap_subject_take(struct heap_subject *subject, const struct survey_options *options,
                       struct tables *tables, struct error *err)
{
    if (!clr_alive(subject->clr))
        return error_set(err, "process %u has ended", subject->process.pid);
    return survey_take(subject->clr, options, subject->has_baseline ? &subject->baseline : NULL,
                       tables, &subject->summary, &subject->notes, err) ||
           error_wrap(err, "cannot read the heap of process %u", subject->process.pid);
}

void heap_subject_send(const struct heap_subject *subject, uint64_t time_ns,
                       const struct tables *from, struct tables *into, struct sink *sink)
{
    if (subject->summary.totals.pid)
        heap_summary_send(&subject->summary, time_ns, from, into, sink);
    ARRAY_EACH (note, subject->notes)
        SINK_PUT(sink, RECORD_NOTE,
                 .note = {time_ns, subject->process.pid, tables_add_string(into, *note)});
}

void heap_set_take(struct heap_set *set, const pid_t *pids)
{
    *set = (struct heap_set){0};
    tables_init(&set->tables);
    struct survey_options options = {.wants_roots = true, .top = TYPES_EXPLAINED_IN_CAPTURE};
    ARRAY_EACH (pid, pids) {
        struct heap_subject *subject = arraddnptr(set->subjects, 1);
        struct error err;
        if (!heap_subject_attach(subject, *pid, &set->tables, &err) ||
            !heap_subject_take(subject, &options, &set->tables, &err))
            arrput(subject->notes, xasprintf("There is no summary of the heap: %s.", err.message));
        clr_release(&subject->clr);
    }
}

void heap_set_send(const struct heap_set *set, uint64_t time_ns, struct tables *into,
                   struct sink *sink)
{
    if (!set->subjects)
        SINK_PUT(
            sink, RECORD_NOTE,
            .note = {time_ns, 0,
                     tables_add_string(into, "There is no summary of the heap, since no process "
                                             "was left that can be read from outside.")});
    ARRAY_EACH (subject, set->subjects)
        heap_subject_send(subject, time_ns, &set->tables, into, sink);
}

void heap_set_deinit(struct heap_set *set)
{
    ARRAY_EACH (subject, set->subjects)
        heap_subject_deinit(subject);
    arrfree(set->subjects);
    tables_deinit(&set->tables);
}
