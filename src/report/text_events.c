#include "report/text_events.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/entries.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "report/text_requests.h"

enum { WIDEST_DETAIL = 300 }; /* bytes */

static void print_detail(const struct capture *capture, const struct entry *entry,
                         const char *indent, FILE *out)
{
    AUTO(array_release) char *detail = NULL;
    entry_append_detail(capture, entry, &detail);
    if (arrlenu(detail))
        text_print(out, "%s%.*s%s\n", indent, WIDEST_DETAIL, detail,
                   arrlenu(detail) > WIDEST_DETAIL ? "..." : "");
}

static const struct sample *sample_at(const struct capture *capture, const struct firing *firing)
{
    const struct capture_thread *thread = capture_thread(capture, firing->pid, firing->tid);
    if (!thread)
        return NULL;
    ARRAY_EACH (sample, thread->samples)
        if (sample->time_ns <= firing->time_ns &&
            firing->time_ns - sample->time_ns < sample->count * capture->info.interval_ns)
            return sample;
    return NULL;
}

/* Leaf first, and managed frames only. */
static void print_stack(const struct tables *tables, uint32_t stack, size_t rows, FILE *out)
{
    AUTO(array_release) uint32_t *frames = NULL;
    tables_stack_frames(tables, stack, &frames);
    size_t shown = 0;
    ARRAY_EACH (id, frames) {
        struct frame frame = tables_frame(tables, *id);
        if (frame.kind != FRAME_MANAGED || shown++ >= rows)
            continue;
        text_print(out, "        %s", tables_string(tables, frame.name));
        if (frame.line)
            text_print(out, "  %s:%u", source_file_name(tables_string(tables, frame.file)),
                       frame.line);
        fputc('\n', out);
    }
    if (shown > rows)
        fprintf(out, "        and %zu more\n", shown - rows);
}

static void print_trigger(const struct capture *capture, const struct entry *trigger, size_t rows,
                          FILE *out)
{
    const struct firing *firing = trigger->record;
    fputc('\n', out);
    const char *trigger_text = tables_string(&capture->tables, firing->trigger);
    text_print(out, "Trigger %s, at %s\n", trigger_text, duration_format(firing->time_ns).text);
    print_detail(capture, trigger, "  ", out);
    /* The thread's last sample is from before whatever killed it. The finding has the true stack.
     */
    if (strcasecmp(trigger_text, FINDING_KIND_CRASH) == 0)
        return;
    struct entry cause = {0};
    entry_find_cause(capture, firing, &cause);
    const struct sample *sample = sample_at(capture, firing);
    if (cause.duration_ns)
        fprintf(out, "      It began at %s, and %s %s\n", duration_format(cause.time_ns).text,
                cause.unfinished ? "had not ended after" : "lasted",
                duration_format(cause.duration_ns).text);
    if (cause.kind == ENTRY_REQUEST)
        text_print_request_calls(capture, cause.record, rows, out);
    if (trigger->stack) {
        fputs("      Its awaits then, the innermost first:\n", out);
        print_stack(&capture->tables, trigger->stack, rows, out);
    } else if (cause.stack) {
        fprintf(out, "      In thread %u:\n", cause.tid);
        print_stack(&capture->tables, cause.stack, rows, out);
    } else if (sample && sample->wait != WAIT_WORK) {
        fprintf(out, "      Thread %u%s was then %s:\n", sample->tid,
                cause.duration_ns ? ", on which it began," : "",
                state_describe(sample->state, sample->wait));
        print_stack(&capture->tables, sample->stack, rows, out);
    }
}

void text_print_triggers(const struct capture *capture, size_t rows, FILE *out)
{
    size_t triggers = arrlenu(capture->triggers), marks = arrlenu(capture->marks);
    for (size_t i = 0; i < MIN(triggers, rows); i++) {
        struct entry trigger = entry_at(capture, ENTRY_TRIGGER, i);
        print_trigger(capture, &trigger, rows, out);
    }
    if (triggers > rows)
        fprintf(out, "  and %zu more\n", triggers - rows);
    if (marks)
        fputs("\nMarks\n", out);
    if (marks > rows)
        fprintf(out, "  %zu earlier, and\n", marks - rows);
    for (size_t i = marks - MIN(marks, rows); i < marks; i++)
        text_print(out, "  %7s  %s\n", duration_format(capture->marks[i].time_ns).text,
                   tables_string(&capture->tables, capture->marks[i].text));
}

/* The entries of one kind that have the same name, and come from the same method. */
struct group {
    struct entry example; /* the longest, or else the last */
    uint32_t site;
    uint64_t count, unfinished, rethrows, total_ns;
};

static int by_weight(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = ORDER(b->example.duration_ns, a->example.duration_ns);
    order = order ? order : ORDER(b->count, a->count);
    order = order ? order : ORDER(b->rethrows, a->rethrows);
    return order ? order : ORDER(a->example.record, b->example.record);
}

struct grouper {
    const struct call_tree *tree;
    const uint32_t *sites;
    struct interner ids;
    char *key;
    struct group *groups;
};

static void grouper_deinit(struct grouper *grouper)
{
    interner_deinit(&grouper->ids);
    arrfree(grouper->key);
    arrfree(grouper->groups);
}

static uint32_t find_group(struct grouper *grouper, const struct entry *entry)
{
    const struct call_tree *tree = grouper->tree;
    bool has_site = entry->kind == ENTRY_EXCEPTION || entry->kind == ENTRY_RETHROW;
    uint32_t site = has_site ? grouper->sites[tree->node_of_stack[entry->stack]] : 0;
    ARRAY_CLEAR(grouper->key);
    text_append(&grouper->key, "%u ", site);
    entry_append_name(tree->capture, entry, &grouper->key);
    uint32_t id = interner_add(&grouper->ids, grouper->key);
    if (id == arrlenu(grouper->groups))
        arrput(grouper->groups, ((struct group){.example = *entry, .site = site}));
    return id;
}

static uint32_t count_entry(struct grouper *grouper, const struct entry *entry)
{
    uint32_t id = find_group(grouper, entry);
    struct group *group = &grouper->groups[id];
    if (entry->duration_ns >= group->example.duration_ns)
        group->example = *entry;
    group->count++;
    group->unfinished += entry->unfinished;
    group->total_ns += entry->duration_ns;
    return id;
}

/* A rethrow counts with the latest throw of the same type and message. It has none if its exception
 * was put into a task without being thrown, or was thrown before the capture began. */
static void count_exceptions(struct grouper *grouper)
{
    const struct capture *capture = grouper->tree->capture;
    AUTO(interner_deinit) struct interner sorts = {.key_size = 3 * sizeof(uint32_t)};
    AUTO(array_release) uint32_t *group_of_sort = NULL;
    size_t throws = arrlenu(capture->exceptions), rethrows = arrlenu(capture->rethrows);
    for (size_t thrown = 0, rethrown = 0; thrown < throws || rethrown < rethrows;) {
        bool is_throw =
            rethrown == rethrows || (thrown < throws && capture->exceptions[thrown].time_ns <=
                                                            capture->rethrows[rethrown].time_ns);
        struct entry entry = is_throw ? entry_at(capture, ENTRY_EXCEPTION, thrown++)
                                      : entry_at(capture, ENTRY_RETHROW, rethrown++);
        uint32_t sort = interner_add(&sorts, (uint32_t[]){entry.pid, entry.topic, entry.longest});
        if (sort == arrlenu(group_of_sort))
            arrput(group_of_sort, find_group(grouper, &entry));
        if (is_throw)
            group_of_sort[sort] = count_entry(grouper, &entry);
        else
            grouper->groups[group_of_sort[sort]].rethrows++;
    }
}

static void group_entries(struct grouper *grouper, enum entry_kind kind)
{
    const struct capture *capture = grouper->tree->capture;
    if (kind == ENTRY_EXCEPTION) {
        count_exceptions(grouper);
    } else {
        for (size_t i = 0; i < entry_count(capture, kind); i++) {
            struct entry entry = entry_at(capture, kind, i);
            count_entry(grouper, &entry);
        }
    }
    ARRAY_SORT(grouper->groups, by_weight);
}

static void print_group(const struct call_tree *tree, const struct group *group, bool timed,
                        FILE *out)
{
    const struct entry *example = &group->example;
    AUTO(array_release) char *line = NULL;
    text_append(&line, "  %7" PRIu64 "  ", group->count);
    if (timed && example->duration_ns)
        text_append(&line, "%7s  %7s  ", duration_format(group->total_ns / group->count).text,
                    duration_format(example->duration_ns).text);
    else if (timed)
        text_append(&line, "%18s", "");
    entry_append_name(tree->capture, example, &line);
    if (group->site)
        text_append(&line, " in %s", tree->methods->all[group->site].name);
    if (group->unfinished)
        text_append(&line, " (%" PRIu64 " unfinished)", group->unfinished);
    if (group->rethrows)
        text_append(&line, " (%" PRIu64 " rethrow%s)", group->rethrows,
                    group->rethrows == 1 ? "" : "s");
    text_print(out, "%s\n", line);
    if (example->kind != ENTRY_GC)
        print_detail(tree->capture, example,
                     timed ? "                               " : "             ", out);
}

void text_print_entries(const struct call_tree *tree, size_t rows, FILE *out)
{
    static const char *const titles[ENTRY_KINDS] = {
        [ENTRY_EXCEPTION] = "Exceptions",
        [ENTRY_GC] = "GC pauses",
        [ENTRY_EVENT] = "Events",
        [ENTRY_LOG] = "Log messages",
    };
    text_print_requests(tree, rows, out);
    AUTO(heap_release) uint32_t *sites = call_tree_sites(tree);
    for (enum entry_kind kind = ENTRY_EXCEPTION; kind < ENTRY_KINDS; kind++) {
        AUTO(grouper_deinit) struct grouper grouper = {.tree = tree, .sites = sites};
        if (titles[kind])
            group_entries(&grouper, kind);
        const struct group *groups = grouper.groups;
        if (!groups)
            continue;
        bool timed = groups[0].example.duration_ns > 0;
        fprintf(out, "\n%s: %zu", titles[kind], entry_count(tree->capture, kind));
        if (kind == ENTRY_EXCEPTION && tree->capture->rethrows)
            fprintf(out, " thrown, not counting rethrows");
        fprintf(out, "\n    count%s\n", timed ? "     mean  longest" : "");
        for (size_t i = 0; i < MIN(arrlenu(groups), rows); i++)
            print_group(tree, &groups[i], timed, out);
        if (arrlenu(groups) > rows)
            fprintf(out, "  and %zu more\n", arrlenu(groups) - rows);
    }
}

struct span {
    struct counter last;
    double least, most;
};

void text_print_counters(const struct capture *capture, bool asked_only, FILE *out)
{
    enum { MOST_ROWS = 100 };
    AUTO(interner_deinit) struct interner ids = {.key_size = 3 * sizeof(uint32_t)};
    AUTO(array_release) struct span *spans = NULL;
    ARRAY_EACH (counter, capture->counters) {
        if (asked_only && !strchr(tables_string(&capture->tables, counter->name), '/'))
            continue;
        uint32_t id = interner_add(&ids, (uint32_t[]){counter->pid, counter->name, counter->tags});
        if (id == arrlenu(spans))
            arrput(spans, ((struct span){*counter, counter->value, counter->value}));
        spans[id] = (struct span){*counter, MIN(spans[id].least, counter->value),
                                  MAX(spans[id].most, counter->value)};
    }
    if (spans)
        fputs("\nCounters\n         least          most          last\n", out);
    for (size_t i = 0; i < MIN(arrlenu(spans), MOST_ROWS); i++) {
        struct counter last = spans[i].last;
        const double values[] = {spans[i].least, spans[i].most, last.value};
        for (size_t column = 0; column < COUNT_OF(values); column++)
            fprintf(out, values[column] >= 1e3 ? "  %12.0f" : "  %12.4g", values[column]);
        text_print(out, "  %s", tables_string(&capture->tables, last.name));
        if (last.tags)
            text_print(out, "{%s}", tables_string(&capture->tables, last.tags));
        if (last.unit)
            text_print(out, " (%s)", tables_string(&capture->tables, last.unit));
        if (arrlenu(capture->processes) > 1)
            fprintf(out, " in pid %u", last.pid);
        fputc('\n', out);
    }
    if (arrlenu(spans) > MOST_ROWS)
        fprintf(out, "  and %zu more\n", arrlenu(spans) - MOST_ROWS);
}
