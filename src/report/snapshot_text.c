#include "report/snapshot_text.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum { THREADS_NAMED = 4, SHORTEST_FOLD = 3, LONGEST_CYCLE = 8 };

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[1;31m"

struct printer {
    const struct snapshot *snapshot;
    const struct tables *tables;
    struct snapshot_style style;
    FILE *out;
};

/* Threads with one state and stack. */
struct group {
    const struct snapshot_thread **threads;
    size_t rank; /* lower is more interesting */
};

static void print_line(const struct printer *printer, const char *colour, const char *text)
{
    bool coloured = printer->style.colour && colour;
    fputs(coloured ? colour : "", printer->out);
    text_print(printer->out, "%s", text);
    fputs(coloured ? "\033[0m\n" : "\n", printer->out);
}

static void append_arguments(const struct tables *tables, uint32_t arguments, char **text)
{
    if (arguments)
        text_append(text, "<%s>", tables_string(tables, arguments));
}

void frame_describe(const struct tables *tables, uint32_t id, char **text)
{
    struct frame frame = tables_frame(tables, id);
    const char *name = tables_string(tables, frame.name), *member = strrchr(name, '.');
    if (member && member > name && member[-1] == '.') /* ..ctor */
        member--;
    if (!member || !frame.type_arguments)
        member = name + strlen(name);
    text_append(text, "%.*s", (int)(member - name), name);
    append_arguments(tables, frame.type_arguments, text);
    text_append(text, "%s", member);
    append_arguments(tables, frame.method_arguments, text);
    text_append(text, "%s", tables_string(tables, frame.signature));
    const char *module = tables_string(tables, frame.module);
    if (frame.line) {
        text_append(text, "  %s:%u", source_file_name(tables_string(tables, frame.file)),
                    frame.line);
    } else if (frame.kind == FRAME_NATIVE && !text_starts_with(name, module)) {
        text_append(text, "  (%s)", module);
    }
}

/* How many frames from `at` on are unnamed and of one module. */
static size_t unnamed_run(const struct tables *tables, const uint32_t *frames, size_t at)
{
    uint32_t module = tables_frame(tables, frames[at]).module;
    size_t end = at;
    while (end < arrlenu(frames) && frame_is_unnamed(tables, frames[end]) &&
           tables_frame(tables, frames[end]).module == module)
        end++;
    return end - at;
}

/* How many whole times the `period` frames before `at` come again. */
static size_t repeats(const uint32_t *frames, size_t at, size_t period)
{
    size_t end = at;
    while (end < arrlenu(frames) && frames[end] == frames[end - period])
        end++;
    return (end - at) / period;
}

/* Describes the frames from `at` on in one line if they can be folded; returns how many. */
static size_t fold(const struct tables *tables, const uint32_t *frames, size_t at, char **line)
{
    size_t unnamed = unnamed_run(tables, frames, at);
    if (unnamed > 1) {
        text_append(line, "      [%zu frames in %s]", unnamed,
                    tables_string(tables, tables_frame(tables, frames[at]).module));
        return unnamed;
    }
    for (size_t period = 1; period <= MIN(at, LONGEST_CYCLE); period++) {
        size_t times = repeats(frames, at, period);
        if (times < SHORTEST_FOLD)
            continue;
        if (period == 1)
            text_append(line, "      [the frame above, %zu more times]", times);
        else
            text_append(line, "      [the %zu frames above, %zu more times]", period, times);
        return times * period;
    }
    return 0;
}

size_t frames_describe(const struct tables *tables, const uint32_t *frames, size_t at, bool folding,
                       char **line, bool *application)
{
    size_t folded = folding ? fold(tables, frames, at, line) : 0;
    *application = !folded && tables_frame(tables, frames[at]).application;
    if (folded)
        return folded;
    text_append(line, *application ? "    > " : "      ");
    frame_describe(tables, frames[at], line);
    return 1;
}

static void print_stack(const struct printer *printer, uint32_t stack)
{
    AUTO(array_release) uint32_t *frames = NULL;
    tables_stack_frames(printer->tables, stack, &frames);
    for (size_t at = 0; at < arrlenu(frames);) {
        AUTO(array_release) char *line = NULL;
        bool own;
        at +=
            frames_describe(printer->tables, frames, at, !printer->style.every_frame, &line, &own);
        print_line(printer, own ? BOLD : DIM, line);
    }
}

static void print_group(const struct printer *printer, const struct group *group)
{
    size_t count = arrlenu(group->threads);
    const struct snapshot_thread *first = group->threads[0];
    AUTO(array_release) char *line = NULL;
    text_append(&line, count == 1 ? "Thread" : "%zu threads:", count);
    size_t named = printer->style.every_frame ? count : MIN(count, THREADS_NAMED);
    for (size_t i = 0; i < named; i++) {
        const struct snapshot_thread *thread = group->threads[i];
        text_append(&line, "%s %u", i ? "," : "", thread->tid);
        if (thread->name)
            text_append(&line, " \"%s\"", tables_string(printer->tables, thread->name));
    }
    if (named < count)
        text_append(&line, " and %zu more", count - named);
    text_append(&line, ": %s", state_describe(first->state, first->wait));
    fputc('\n', printer->out);
    print_line(printer, BOLD, line);
    print_stack(printer, first->stack);
}

/* After those that findings name: threads at work, in the application's code, in any managed
 * code, and the rest. */
static size_t rank_by_stack(const struct tables *tables, const struct snapshot_thread *thread)
{
    bool application = false, managed = false;
    for (uint32_t at = thread->stack; at; at = tables_stack(tables, at).caller) {
        struct frame frame = tables_frame(tables, tables_stack(tables, at).frame);
        application |= frame.application;
        managed |= frame.kind == FRAME_MANAGED;
    }
    size_t idle = thread->wait == WAIT_WORK ? 4 : 0;
    if (thread->state == STATE_RUNNING || thread->state == STATE_RUNNABLE)
        return thread->state;
    if (application)
        return idle + (thread->wait == WAIT_LOCK || thread->wait == WAIT_TASK ? 2 : 3);
    return idle + (managed ? 4 : 5);
}

static int by_interest(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (a->rank != b->rank)
        return ORDER(a->rank, b->rank);
    if (arrlenu(a->threads) != arrlenu(b->threads))
        return ORDER(arrlenu(b->threads), arrlenu(a->threads));
    return ORDER(a->threads[0]->tid, b->threads[0]->tid);
}

static uint32_t group_index(struct interner *kinds, const struct snapshot_thread *thread)
{
    uint32_t key[] = {thread->state, thread->wait, thread->stack};
    return interner_add(kinds, key);
}

static struct group *group_threads(const struct snapshot *snapshot)
{
    const size_t after_findings = SIZE_MAX / 2;
    AUTO(interner_deinit) struct interner kinds = {.key_size = 3 * sizeof(uint32_t)};
    struct group *groups = NULL;
    ARRAY_EACH (thread, snapshot->threads) {
        uint32_t index = group_index(&kinds, thread);
        if (index == arrlenu(groups))
            arrput(groups, ((struct group){NULL, after_findings +
                                                     rank_by_stack(&snapshot->tables, thread)}));
        arrput(groups[index].threads, thread);
    }
    size_t rank = 0;
    ARRAY_EACH (finding, snapshot->findings) {
        ARRAY_EACH (tid, finding->threads) {
            const struct snapshot_thread *thread = snapshot_thread(snapshot, *tid);
            struct group *group = thread ? &groups[group_index(&kinds, thread)] : NULL;
            if (group && group->rank >= after_findings)
                group->rank = rank++;
        }
    }
    ARRAY_SORT(groups, by_interest);
    return groups;
}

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
    ARRAY_EACH (note, snapshot->notes)
        text_print(out, "Note: %s\n", tables_string(tables, *note));
    ARRAY_EACH (finding, snapshot->findings)
        print_finding(&printer, finding);
    AUTO(array_release) struct group *groups = group_threads(snapshot);
    ARRAY_EACH (group, groups) {
        print_group(&printer, group);
        arrfree(group->threads);
    }
}
