/* A heap, through all that `heap` and the look for awaits do with one. No input could be a whole
 * heap, so it damages a real one, from the dump that HEAP_FUZZER_DUMP names. The input is a list of
 * changes, each to a word of something that a clean run reads:
 *
 *   read:4 offset:3 kind:1 value:8 */
#include "awaits/await_summary.h"
#include "base/cursor.h"
#include "fuzz.h"
#include "report/await_text.h"
#include "report/heap_text.h"
#include "snapshot/heap_snapshot.h"

enum { CHANGE_SIZE = 16, MOST_CHANGES = 64, WORD = 8 };
enum change_kind { SET, FLIP, ADD, POINT_AT_READ, CHANGE_KINDS };

struct change {
    uint64_t address, value;
};

static struct heap_subject subject;
static size_t (*read_dump)(struct memory *, uint64_t, void *, size_t);
static struct address_range *reads;
static struct change *changes;

static size_t read_logged(struct memory *memory, uint64_t address, void *into, size_t size)
{
    size_t done = read_dump(memory, address, into, size);
    if (done >= WORD)
        arrput(reads, ((struct address_range){address, address + done}));
    return done;
}

static size_t read_changed(struct memory *memory, uint64_t address, void *into, size_t size)
{
    size_t done = read_dump(memory, address, into, size);
    ARRAY_EACH (change, changes)
        for (uint64_t i = 0; i < WORD; i++)
            if (change->address + i - address < done)
                ((uint8_t *)into)[change->address + i - address] =
                    (uint8_t)(change->value >> 8 * i);
    return done;
}

static void look_for_awaits(struct clr *clr, struct tables *tables)
{
    AUTO(managed_threads_deinit) struct managed_threads threads;
    managed_threads_init(&threads, clr);
    struct names *names = names_create(clr);
    struct error cause;
    struct await_look *look = await_look_start(&threads, names, tables, NULL, &cause);
    AUTO(awaits_deinit) struct awaits awaits = {0};
    while (look && await_look_step(look) != LOOK_DONE)
        continue;
    if (look)
        await_summarise(look, &awaits);
    AUTO(await_lines_release)
    struct await_line *lines = await_lines(&awaits, tables, AWAITS_EVERY_FRAME);
    await_look_release(&look);
    names_destroy(names);
}

static void read_heap(void)
{
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables);
    struct survey_options options = {.wants_roots = true, .top = MOST_RETAINERS};
    AUTO(heap_summary_deinit) struct heap_summary summary = {0};
    AUTO(strings_release) char **notes = NULL;
    struct error cause = {""};
    if (survey_take(subject.clr, &options, NULL, &tables, &summary, &notes, &cause))
        heap_print(&summary, &tables, MOST_RETAINERS, stdout);
    else
        REQUIRE(*cause.message);
    look_for_awaits(subject.clr, &tables);
}

static void open_dump(void)
{
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables);
    struct error cause;
    const char *path = getenv("HEAP_FUZZER_DUMP");
    REQUIRE(path && heap_subject_open_dump(&subject, path, NULL, &tables, &cause));
    struct memory *memory = subject.clr->memory;
    read_dump = memory->read;
    memory->read = read_logged;
    read_heap();
    memory->read = read_changed;
}

static uint64_t choose_word(uint64_t read, uint64_t offset)
{
    REQUIRE(arrlenu(reads));
    struct address_range range = reads[read % arrlenu(reads)];
    return range.start + offset % ((range.end - range.start) / WORD) * WORD;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!read_dump)
        open_dump();
    ARRAY_CLEAR(changes);
    struct cursor in = cursor_over(data, size);
    while (cursor_left(&in) >= CHANGE_SIZE && arrlenu(changes) < MOST_CHANGES) {
        uint64_t read = cursor_u32(&in), address = choose_word(read, cursor_uint(&in, 3));
        enum change_kind kind = cursor_u8(&in) % CHANGE_KINDS;
        uint64_t value = cursor_u64(&in), old = memory_u64(subject.clr->memory, address);
        const uint64_t values[CHANGE_KINDS] = {
            [SET] = value,
            [FLIP] = old ^ UINT64_C(1) << value % 64,
            [ADD] = old + (uint64_t)(int8_t)value * WORD,
            [POINT_AT_READ] = choose_word(value, value >> 32),
        };
        arrput(changes, ((struct change){address, values[kind]}));
    }
    read_heap();
    return 0;
}
