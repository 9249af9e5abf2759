#include "report/await_text.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "report/frame_text.h"
#include "report/short_stack.h"

enum { BRIEF_ROUTES = 4, BRIEF_CHAINS = 3, BRIEF_FRAMES = 4, THREADS_NAMED = 4 };

struct writer {
    const struct awaits *awaits;
    const struct tables *tables;
    enum await_detail detail;
    struct await_line *lines;
};

/* The new line's text. It is valid until the next line is added. */
static char **add_line(struct writer *writer, enum line_weight weight)
{
    arrput(writer->lines, ((struct await_line){NULL, weight}));
    return &arrlast(writer->lines).text;
}

void await_lines_release(struct await_line **lines)
{
    ARRAY_EACH (line, *lines)
        arrfree(line->text);
    arrfree(*lines);
}

/* The application's innermost method, or else a package's; 0 if it has neither. */
static uint32_t own_frame(const struct tables *tables, uint32_t stack, bool or_library)
{
    uint32_t library = 0;
    for (; stack; stack = tables_stack(tables, stack).caller) {
        uint32_t id = tables_stack(tables, stack).frame;
        if (tables_frame(tables, id).application)
            return id;
        if (or_library && !library && tables_frame(tables, id).library)
            library = id;
    }
    return library;
}

/* Requests of one route that are in the same state. */
struct request_row {
    struct row_key {
        uint32_t method, route, place, detail, is_on_thread, is_stream;
    } key;
    const struct request_in_flight *oldest;
    size_t count;
};

static struct row_key row_key_of(const struct writer *writer,
                                 const struct request_in_flight *request)
{
    struct row_key key = {request->method, request->route ? request->route : request->path,
                          .is_on_thread = request->tid != 0, .is_stream = request->is_stream};
    if (request->await != NO_AWAIT) {
        const struct await_group *group = &writer->awaits->groups[request->await];
        key.place = own_frame(writer->tables, group->stack, true);
        key.detail = group->detail;
    }
    return key;
}

static void add_request_row(struct writer *writer, const struct request_row *row)
{
    const struct tables *tables = writer->tables;
    const struct request_in_flight *oldest = row->oldest;
    char **line = add_line(writer, LINE_PLAIN);
    text_append(line, "  %5zu  %s %s", row->count, tables_string(tables, oldest->method),
                tables_string(tables, row->count == 1 ? oldest->path : row->key.route));
    text_append(line, "%s", oldest->is_stream ? " (a stream)" : "");
    if (oldest->has_age && (oldest->age_ns || !oldest->age_at_least))
        text_append(line, ", %s%s%s old", row->count > 1 ? "the oldest " : "",
                    oldest->age_at_least ? "at least " : "", duration_format(oldest->age_ns).text);
    if (oldest->tid)
        text_append(line, ": on thread %u%s", oldest->tid, row->count > 1 ? " and others" : "");
    if (row->key.place)
        text_append(line, ", in %s", tables_frame_name(tables, row->key.place));
    if (row->key.detail)
        text_append(line, ": waiting for %s", tables_string(tables, row->key.detail));
}

/* Streams come last, and otherwise the most requests first. */
static int by_count(const void *left, const void *right)
{
    const struct request_row *a = left, *b = right;
    if (a->key.is_stream != b->key.is_stream)
        return ORDER(a->key.is_stream, b->key.is_stream);
    return a->count != b->count ? ORDER(b->count, a->count) : ORDER(a->oldest, b->oldest);
}

static void add_requests(struct writer *writer)
{
    const struct awaits *awaits = writer->awaits;
    struct request_row *rows = NULL;
    ARRAY_EACH (request, awaits->requests) {
        struct row_key key = row_key_of(writer, request);
        if (hmgeti(rows, key) < 0)
            hmputs(rows, ((struct request_row){key, request, 0}));
        hmgetp(rows, key)->count++;
    }
    qsort(rows, hmlenu(rows), sizeof *rows, by_count);
    size_t left = arrlenu(awaits->requests);
    add_line(writer, LINE_PLAIN);
    text_append(add_line(writer, LINE_HEADING), "%zu %s in flight", left,
                left == 1 ? "request" : "requests");
    bool is_brief = writer->detail < AWAITS_EVERY_CHAIN;
    for (size_t i = 0; i < hmlenu(rows) && (!is_brief || i < BRIEF_ROUTES); i++) {
        add_request_row(writer, &rows[i]);
        left -= rows[i].count;
    }
    if (left)
        text_append(add_line(writer, LINE_FAINT), "  %5zu  others", left);
    hmfree(rows);
}

static void add_frames(struct writer *writer, uint32_t stack)
{
    const struct tables *tables = writer->tables;
    AUTO(array_release) uint32_t *frames = NULL;
    tables_stack_frames(tables, stack, &frames);
    AUTO(array_release) bool *kept = short_stack_choose(tables, frames, true);
    bool is_whole = writer->detail == AWAITS_EVERY_FRAME;
    size_t lines = 0;
    for (size_t at = 0; at < arrlenu(kept);) {
        if (!is_whole && !kept[at]) {
            at++;
            continue;
        }
        char **line = add_line(writer, LINE_FAINT);
        if (writer->detail < AWAITS_EVERY_CHAIN && lines++ == BRIEF_FRAMES) {
            text_append(line, "      ...");
            return;
        }
        bool is_own;
        at += frames_describe(tables, frames, at, !is_whole, line, &is_own);
        arrlast(writer->lines).weight = is_own ? LINE_OWN : LINE_FAINT;
    }
}

static void append_blocked_threads(char **line, const struct awaits *awaits, uint32_t index)
{
    size_t count = 0;
    ARRAY_EACH (wait, awaits->task_waits)
        if (wait->await == index && count++ < THREADS_NAMED)
            text_append(line, "%s%u", count == 1 ? "; blocked on that: thread " : ", ", wait->tid);
    if (count > THREADS_NAMED)
        text_append(line, " and %zu more", count - THREADS_NAMED);
}

/* As the Main method of every hosted service does. */
static bool awaits_shutdown(const struct tables *tables, uint32_t stack)
{
    return text_ends_with(tables_frame_name(tables, tables_stack(tables, stack).frame),
                          ".WaitForShutdownAsync");
}

/* Groups that would be shown alike. */
struct listing {
    uint64_t key;
    uint32_t first, count; /* the index of a group, and how many chains they have in all */
};

static uint64_t listing_key(const struct writer *writer, const struct await_group *group)
{
    AUTO(array_release) uint32_t *frames = NULL;
    tables_stack_frames(writer->tables, group->stack, &frames);
    AUTO(array_release) bool *kept = short_stack_choose(writer->tables, frames, true);
    AUTO(array_release) uint32_t *shown = NULL;
    arrput(shown, group->detail);
    for (size_t at = 0; at < arrlenu(frames); at++)
        if (kept[at] || writer->detail == AWAITS_EVERY_FRAME)
            arrput(shown, frames[at]);
    return hash_bytes(shown, arrlenu(shown) * sizeof *shown);
}

static void add_listing(struct writer *writer, struct listing listing)
{
    const struct await_group *group = &writer->awaits->groups[listing.first];
    add_line(writer, LINE_PLAIN);
    char **line = add_line(writer, LINE_HEADING);
    text_append(line, "%u async %s for %s", listing.count,
                listing.count == 1 ? "chain waits" : "chains wait",
                tables_string(writer->tables, group->detail));
    if (group->kind == AWAITED_POOL)
        text_append(line, "; all %u are in use", writer->awaits->pools[group->pool].size);
    append_blocked_threads(line, writer->awaits, listing.first);
    add_frames(writer, group->stack);
}

static void add_groups(struct writer *writer)
{
    const struct awaits *awaits = writer->awaits;
    struct listing *listings = NULL;
    size_t own_left = 0, others_left = 0;
    size_t most = writer->detail == AWAITS_BRIEF ? BRIEF_CHAINS : SIZE_MAX;
    ARRAY_EACH (group, awaits->groups) {
        bool is_own = group->requests || (own_frame(writer->tables, group->stack, false) &&
                                          !awaits_shutdown(writer->tables, group->stack));
        uint64_t key = listing_key(writer, group);
        if (hmgeti(listings, key) < 0 && hmlenu(listings) < most &&
            writer->detail != AWAITS_BESIDE_FINDING &&
            (is_own || writer->detail == AWAITS_EVERY_FRAME))
            hmputs(listings, ((struct listing){key, (uint32_t)(group - awaits->groups), 0}));
        struct listing *listing = hmgetp_null(listings, key);
        if (listing)
            listing->count += group->count;
        else
            *(is_own ? &own_left : &others_left) += group->count;
    }
    for (size_t i = 0; i < hmlenu(listings); i++)
        add_listing(writer, listings[i]);
    hmfree(listings);
    if (!own_left && !others_left)
        return;
    add_line(writer, LINE_PLAIN);
    char **line = add_line(writer, LINE_FAINT);
    text_append(line, "Async chains not shown: ");
    if (own_left)
        text_append(line, "%zu of the application%s", own_left, others_left ? ", " : "");
    if (others_left)
        text_append(line, "%zu of the framework and packages", others_left);
    text_append(line, ".");
}

struct await_line *await_lines(const struct awaits *awaits, const struct tables *tables,
                               enum await_detail detail)
{
    struct writer writer = {awaits, tables, detail, NULL};
    if (arrlenu(awaits->requests))
        add_requests(&writer);
    add_groups(&writer);
    return writer.lines;
}
