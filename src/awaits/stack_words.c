/* A stack also holds stale references, which earlier calls left behind. A live one is passed from
 * frame to frame, so the thread with the most copies wins. */
#include "awaits/stack_words.h"

#include "base/alloc.h"
#include "base/text.h"

enum { LONGEST_STACK = 256 << 10, MOST_WORDS = 1 << 20 };

struct stack_word {
    uint64_t value;
    uint32_t thread; /* an index */
    bool is_in_wait;
};

void stack_words_forget(struct stack_words *index)
{
    ARRAY_CLEAR(index->words);
    index->is_read = false;
}

void stack_words_deinit(struct stack_words *index)
{
    arrfree(index->threads);
    arrfree(index->words);
}

static int by_value(const void *left, const void *right)
{
    const struct stack_word *a = left, *b = right;
    return a->value != b->value ? ORDER(a->value, b->value) : ORDER(a->thread, b->thread);
}

static void read_stacks(struct stack_words *index)
{
    ARRAY_EACH (thread, index->threads) {
        uint64_t address = thread->words.start;
        size_t size = MIN(thread->words.end - address, LONGEST_STACK);
        AUTO(array_release) uint64_t *values = memory_pointers(index->memory, address, size);
        ARRAY_EACH (value, values) {
            struct stack_word word = {*value, (uint32_t)(thread - index->threads),
                                      range_holds(thread->wait, address)};
            if (range_holds(index->heap, *value) && arrlenu(index->words) < MOST_WORDS)
                arrput(index->words, word);
            address += memory_pointer_size(index->memory);
        }
    }
    ARRAY_SORT(index->words, by_value);
    index->is_read = true;
}

static size_t first_at_least(const struct stack_word *words, uint64_t value)
{
    size_t low = 0, high = arrlenu(words);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (words[middle].value < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool runs_method(const struct tables *tables, uint32_t stack, const char *prefix)
{
    for (; stack; stack = tables_stack(tables, stack).caller) {
        struct frame frame = tables_frame(tables, tables_stack(tables, stack).frame);
        if (text_starts_with(tables_string(tables, frame.name), prefix) ||
            text_starts_with(tables_string(tables, frame.metadata_name), prefix))
            return true;
    }
    return false;
}

/* Without a method, only the frames of waits count. */
static uint32_t find_thread(struct stack_words *index, uint64_t object, const char *method)
{
    if (!index->is_read)
        read_stacks(index);
    const struct stack_word *words = index->words;
    uint32_t best = 0, most = 0;
    size_t at = first_at_least(words, object);
    while (at < arrlenu(words) && words[at].value == object) {
        uint32_t thread = words[at].thread, count = 0;
        for (; at < arrlenu(words) && words[at].value == object && words[at].thread == thread; at++)
            count += method || words[at].is_in_wait;
        if (count < most || !count ||
            (method && !runs_method(index->tables, index->threads[thread].stack, method)))
            continue;
        best = count > most ? index->threads[thread].tid : 0;
        most = count;
    }
    return best;
}

uint32_t stack_words_waiter(struct stack_words *index, uint64_t event)
{
    return find_thread(index, event, NULL);
}

uint32_t stack_words_user(struct stack_words *index, uint64_t object, const char *method)
{
    return find_thread(index, object, method);
}
