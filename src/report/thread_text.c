#include "report/thread_text.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/text_add.h"
#include "report/frame_text.h"
#include "report/short_stack.h"

enum { THREADS_NAMED = 4 };

/* Without `every_frame`: the lines of one stack, those after which no further stack is begun, the
 * same for threads that a finding names, and how many groups then get a line each. */
enum { STACK_LINES = 10, THREAD_LINES = 20, FINDING_THREAD_LINES = 30, ONE_LINE_GROUPS = 6 };

/* The lowest rank of a group that no finding names. */
#define AFTER_FINDINGS (SIZE_MAX / 2)

/* Threads with one state, whose stacks are listed alike. */
struct group {
    const struct snapshot_thread **threads;
    size_t rank;   /* lower is more interesting */
    bool is_mixed; /* the stacks differ in frames that are left out */
};

/* The frames of a thread, and which of them are shown. */
struct listing {
    uint32_t *frames;
    bool *kept; /* NULL if all are */
};

static struct listing listing_of(const struct printer *printer,
                                 const struct snapshot_thread *thread)
{
    struct listing listing = {0};
    tables_stack_frames(printer->tables, thread->stack, &listing.frames);
    if (!printer->style.every_frame)
        listing.kept =
            short_stack_choose(printer->tables, listing.frames, thread->wait != WAIT_UNKNOWN);
    return listing;
}

static void listing_release(struct listing *listing)
{
    arrfree(listing->frames);
    arrfree(listing->kept);
}

/* How many frames from `at` on are left out. */
static size_t gap_at(const struct listing *listing, size_t at)
{
    size_t end = at;
    while (end < arrlenu(listing->kept) && !listing->kept[end])
        end++;
    return end - at;
}

/* Returns how many lines it took. */
static size_t print_stack(const struct printer *printer, const struct group *group,
                          size_t most_lines)
{
    AUTO(listing_release) struct listing listing = listing_of(printer, group->threads[0]);
    size_t lines = 0, count = arrlenu(listing.frames);
    for (size_t at = 0; at < count; lines++) {
        AUTO(array_release) char *line = NULL;
        bool own = false;
        size_t gap = lines + 1 < most_lines ? gap_at(&listing, at) : count - at;
        if (gap > 1) {
            text_append(&line, "      ");
            short_stack_describe_gap(printer->tables, listing.frames + at, gap, !group->is_mixed,
                                     &line);
            at += gap;
        } else {
            at += frames_describe(printer->tables, listing.frames, at, !printer->style.every_frame,
                                  &line, &own);
        }
        print_line(printer, own ? BOLD : DIM, line);
    }
    return lines;
}

static void describe_group(const struct printer *printer, const struct group *group,
                           size_t most_named, char **line)
{
    size_t count = arrlenu(group->threads), named = MIN(count, most_named);
    text_append(line, count == 1 ? "Thread" : "%zu threads:", count);
    for (size_t i = 0; i < named; i++) {
        const struct snapshot_thread *thread = group->threads[i];
        text_append(line, "%s %u", i ? "," : "", thread->tid);
        if (thread->name)
            text_append(line, " \"%s\"", tables_string(printer->tables, thread->name));
    }
    if (named < count)
        text_append(line, " and %zu more", count - named);
    text_append(line, ": %s", state_describe(group->threads[0]->state, group->threads[0]->wait));
}

/* Returns how many lines it took. */
static size_t print_group(const struct printer *printer, const struct group *group)
{
    bool whole = printer->style.every_frame;
    AUTO(array_release) char *line = NULL;
    describe_group(printer, group, whole ? SIZE_MAX : THREADS_NAMED, &line);
    fputc('\n', printer->out);
    print_line(printer, BOLD, line);
    return 2 + print_stack(printer, group, whole ? SIZE_MAX : STACK_LINES);
}

/* The application's innermost frame that is shown, or else the innermost of any. */
static uint32_t place_of(const struct tables *tables, const struct listing *listing)
{
    uint32_t place = 0;
    for (size_t at = 0; at < arrlenu(listing->kept); at++) {
        if (listing->kept[at] && tables_frame(tables, listing->frames[at]).application)
            return listing->frames[at];
        if (listing->kept[at] && tables_frame(tables, place).kind != FRAME_MANAGED)
            place = listing->frames[at];
    }
    return place;
}

static void print_group_in_one_line(const struct printer *printer, const struct group *group)
{
    AUTO(listing_release) struct listing listing = listing_of(printer, group->threads[0]);
    uint32_t place = place_of(printer->tables, &listing);
    AUTO(array_release) char *line = NULL;
    describe_group(printer, group, 1, &line);
    if (place) {
        text_append(&line, ", in ");
        frame_describe(printer->tables, place, &line);
    }
    print_line(printer, NULL, line);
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

/* Threads that would be listed with the same frames have the same key, which is a growing text. */
static char *key_of(const struct printer *printer, const struct snapshot_thread *thread)
{
    AUTO(listing_release) struct listing listing = listing_of(printer, thread);
    char *key = NULL;
    text_append(&key, "%u %u", thread->state, thread->wait);
    for (size_t at = 0; at < arrlenu(listing.frames); at++) {
        if (listing.kept && !listing.kept[at] && at && !listing.kept[at - 1])
            continue;
        /* A single frame between kept ones is shown too. */
        bool is_shown = gap_at(&listing, at) <= 1;
        text_add(&key, " ");
        text_add_number(&key, is_shown ? listing.frames[at] : 0);
    }
    return key;
}

struct grouping {
    struct interner stacks, keys;
    uint32_t *group_of_stack; /* by the ids of `stacks` */
};

static void grouping_deinit(struct grouping *grouping)
{
    interner_deinit(&grouping->stacks);
    interner_deinit(&grouping->keys);
    arrfree(grouping->group_of_stack);
}

static uint32_t group_index(const struct printer *printer, struct grouping *grouping,
                            const struct snapshot_thread *thread)
{
    uint32_t exact[] = {thread->state, thread->wait, thread->stack};
    uint32_t index = interner_add(&grouping->stacks, exact);
    if (index == arrlenu(grouping->group_of_stack)) {
        AUTO(array_release) char *key = key_of(printer, thread);
        arrput(grouping->group_of_stack, interner_add(&grouping->keys, key));
    }
    return grouping->group_of_stack[index];
}

static struct group *group_threads(const struct printer *printer)
{
    const struct snapshot *snapshot = printer->snapshot;
    AUTO(grouping_deinit) struct grouping grouping = {.stacks.key_size = 3 * sizeof(uint32_t)};
    struct group *groups = NULL;
    ARRAY_EACH (thread, snapshot->threads) {
        uint32_t index = group_index(printer, &grouping, thread);
        if (index == arrlenu(groups))
            arrput(groups, ((struct group){.rank = AFTER_FINDINGS +
                                                   rank_by_stack(printer->tables, thread)}));
        struct group *group = &groups[index];
        arrput(group->threads, thread);
        group->is_mixed |= thread->stack != group->threads[0]->stack;
    }
    size_t rank = 0;
    ARRAY_EACH (finding, snapshot->findings) {
        ARRAY_EACH (tid, finding->threads) {
            const struct snapshot_thread *thread = snapshot_thread(snapshot, *tid);
            struct group *group = thread ? &groups[group_index(printer, &grouping, thread)] : NULL;
            if (group && group->rank >= AFTER_FINDINGS)
                group->rank = rank++;
        }
    }
    ARRAY_SORT(groups, by_interest);
    return groups;
}

static void groups_release(struct group **groups)
{
    ARRAY_EACH (group, *groups)
        arrfree(group->threads);
    arrfree(*groups);
}

static bool matters(const struct group *group)
{
    const struct snapshot_thread *thread = group->threads[0];
    return group->rank < AFTER_FINDINGS || (thread->wait != WAIT_WORK && thread->stack);
}

/* How many threads are left out, by what they do. */
struct tally {
    size_t blocked[WAIT_COUNT], others[STATE_COUNT];
};

static void tally_add(struct tally *tally, const struct group *group)
{
    const struct snapshot_thread *thread = group->threads[0];
    if (thread->state == STATE_BLOCKED)
        tally->blocked[thread->wait] += arrlenu(group->threads);
    else
        tally->others[thread->state] += arrlenu(group->threads);
}

static void append_count(char **text, size_t count, const char *what)
{
    if (count)
        text_append(text, "%s %zu %s", *text ? "," : "Threads not shown:", count, what);
}

static void print_tally(const struct printer *printer, const struct tally *tally)
{
    AUTO(array_release) char *line = NULL;
    for (uint32_t state = 0; state < STATE_COUNT; state++)
        append_count(&line, tally->others[state], thread_state_name(state));
    for (uint32_t wait = 0; wait < WAIT_COUNT; wait++)
        if (wait != WAIT_WORK)
            append_count(&line, tally->blocked[wait], state_describe(STATE_BLOCKED, wait));
    append_count(&line, tally->blocked[WAIT_WORK], "idle");
    text_append(&line, "%s--full lists every thread and frame.", line ? ". " : "");
    fputc('\n', printer->out);
    print_line(printer, DIM, line);
}

/* The first groups get their stacks, the next a line each, and the rest are counted. */
static void print_chosen_groups(const struct printer *printer, const struct group *groups)
{
    struct tally tally = {0};
    size_t lines = 0, in_one_line = 0;
    ARRAY_EACH (group, groups) {
        size_t budget = group->rank < AFTER_FINDINGS ? FINDING_THREAD_LINES : THREAD_LINES;
        if (!matters(group) || in_one_line == ONE_LINE_GROUPS) {
            tally_add(&tally, group);
        } else if (lines < budget) {
            lines += print_group(printer, group);
        } else {
            if (!in_one_line++)
                fputc('\n', printer->out);
            print_group_in_one_line(printer, group);
        }
    }
    print_tally(printer, &tally);
}

void print_threads(const struct printer *printer)
{
    AUTO(groups_release) struct group *groups = group_threads(printer);
    if (!printer->style.every_frame) {
        print_chosen_groups(printer, groups);
        return;
    }
    ARRAY_EACH (group, groups)
        print_group(printer, group);
}
