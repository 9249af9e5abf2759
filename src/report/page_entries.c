/* The page's table of events: all of them if they fit, or else the most telling of each stretch. */
#include <string.h>

#include "analysis/entries.h"
#include "base/alloc.h"
#include "base/cursor.h"
#include "base/text.h"
#include "base/units.h"
#include "report/page_data.h"

/* For each kind. A text is cut at LONGEST_TEXT bytes. */
enum { MOST_ENTRIES = 20000, TEXT_BUDGET = 1500000, LONGEST_TEXT = 8192 };

struct kept {
    struct entry entry;
    uint64_t weight; /* how many of its kind it stands for */
};

struct chooser {
    const struct capture *capture;
    struct entry *causes; /* growing arrays */
    struct kept *kept;
};

static void chooser_release(struct chooser *chooser)
{
    arrfree(chooser->causes);
    arrfree(chooser->kept);
}

static bool is_cause(const struct chooser *chooser, const struct entry *entry)
{
    ARRAY_EACH (cause, chooser->causes)
        if (cause->record == entry->record)
            return true;
    return false;
}

/* What failed or still lasts, then the longest, then the rarest. */
static bool tells_more(const struct entry *a, const struct entry *b, const uint32_t *topic_counts)
{
    int order = ORDER(a->failed || a->unfinished, b->failed || b->unfinished);
    order = order ? order : ORDER(a->duration_ns, b->duration_ns);
    return (order ? order : ORDER(topic_counts[b->topic], topic_counts[a->topic])) > 0;
}

static void choose_kind(struct chooser *chooser, enum entry_kind kind)
{
    const struct capture *capture = chooser->capture;
    size_t count = entry_count(capture, kind), text_size = 0;
    AUTO(heap_release)
    uint32_t *topic_counts = xcalloc(capture->tables.strings.count, sizeof *topic_counts);
    for (size_t i = 0; i < count; i++) {
        struct entry entry = entry_at(capture, kind, i);
        topic_counts[entry.topic]++;
        text_size += strnlen(tables_string(&capture->tables, entry.longest), LONGEST_TEXT);
    }
    size_t stride = MAX(howmany(count, MOST_ENTRIES), howmany(text_size, TEXT_BUDGET));
    for (size_t first = 0; first < count; first += stride) {
        struct kept best = {0};
        for (size_t i = first; i < MIN(first + stride, count); i++) {
            struct entry entry = entry_at(capture, kind, i);
            if (is_cause(chooser, &entry))
                arrput(chooser->kept, ((struct kept){.entry = entry, .weight = 1}));
            else if (!best.weight++ || tells_more(&entry, &best.entry, topic_counts))
                best.entry = entry;
        }
        if (best.weight)
            arrput(chooser->kept, best);
    }
}

/* A trigger follows a cause of the same moment. */
static int by_time(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = ORDER(a->time_ns, b->time_ns);
    order = order ? order : ORDER(b->kind, a->kind);
    return order ? order : ORDER(a->record, b->record);
}

static void choose(struct chooser *chooser)
{
    enum { MOST_CAUSES = 100 };
    const struct capture *capture = chooser->capture;
    for (size_t i = 0; i < MIN(arrlenu(capture->triggers), MOST_CAUSES); i++) {
        struct entry cause = {0};
        entry_find_cause(capture, &capture->triggers[i], &cause);
        arrput(chooser->causes, cause);
    }
    for (enum entry_kind kind = 0; kind < ENTRY_KINDS; kind++)
        choose_kind(chooser, kind);
    ARRAY_SORT(chooser->kept, by_time);
}

/* One more than the place of a trigger's cause among the entries kept, or 0. */
static uint64_t place_of_cause(const struct chooser *chooser, const struct entry *entry)
{
    if (entry->kind != ENTRY_TRIGGER)
        return 0;
    size_t index = (size_t)((const struct firing *)entry->record - chooser->capture->triggers);
    if (index >= arrlenu(chooser->causes) || !chooser->causes[index].record)
        return 0;
    const struct kept *cause = ARRAY_FIND(chooser->kept, &chooser->causes[index], by_time);
    return (uint64_t)(cause - chooser->kept) + 1;
}

/* Takes the text out of the growing array `*text`. */
static uint32_t add_text(struct interner *texts, char **text)
{
    if (arrlenu(*text) > LONGEST_TEXT) {
        size_t cut = LONGEST_TEXT;
        while (((*text)[cut] & 0xc0) == 0x80)
            cut--;
        arrsetlen(*text, cut);
        text_append(text, "…");
    }
    uint32_t id = interner_add(texts, arrlenu(*text) ? *text : "");
    ARRAY_CLEAR(*text);
    return id;
}

void page_entries_append(const struct capture *capture, uint8_t **out)
{
    AUTO(chooser_release) struct chooser chooser = {.capture = capture};
    choose(&chooser);
    AUTO(interner_deinit) struct interner texts = {0};
    AUTO(array_release) char *text = NULL;
    uint64_t previous = 0;
    bytes_append_uleb(out, arrlenu(chooser.kept));
    ARRAY_EACH (kept, chooser.kept) {
        const struct entry *entry = &kept->entry;
        entry_append_name(capture, entry, &text);
        uint32_t name = add_text(&texts, &text);
        entry_append_detail(capture, entry, &text);
        const uint64_t numbers[] = {
            entry->kind,
            entry->time_ns / MICROSECOND - previous,
            howmany(entry->duration_ns, MICROSECOND),
            entry->pid,
            entry->tid,
            entry->stack,
            entry->unfinished + 2 * entry->failed,
            kept->weight,
            place_of_cause(&chooser, entry),
            name,
            add_text(&texts, &text),
        };
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            bytes_append_uleb(out, numbers[i]);
        previous = entry->time_ns / MICROSECOND;
    }
    bytes_append_uleb(out, texts.count);
    for (uint32_t id = 0; id < texts.count; id++)
        page_append_text(out, interner_key(&texts, id));
}
