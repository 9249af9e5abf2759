/* Damages a real assembly and its PDB, which `make programs` publishes. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "clr/il_offsets.h"
#include "image/pdb.h"
#include "metadata/method_text.h"
#include "metadata/type_text.h"
#include "unit.h"

#define SHAPES "build/programs/shapes-dependent/Shapes"
#define EMBEDDED "build/programs/plugin-embedded/Plugin.dll"

enum { MOST_METHODS = 256, ROUNDS = 1500 };

/* Bytes with a stretch that cannot be read. */
struct holed {
    struct memory memory;
    uint8_t *bytes;
    size_t hole, hole_end;
};

/* What each method came out as; "" where it did not. */
struct reading {
    struct {
        char exact[256], name[256], signature[256], place[256];
    } methods[MOST_METHODS];
    unsigned names, signatures, places;
};

static size_t read_holed(struct memory *self, uint64_t address, void *into, size_t size)
{
    const struct holed *holed = (const struct holed *)self;
    size_t end = address < holed->hole_end ? holed->hole : arrlenu(holed->bytes);
    struct buffer_memory part = buffer_memory_over(0, holed->bytes, end);
    return part.memory.read(&part.memory, address, into, size);
}

static uint8_t *load(const char *path)
{
    AUTO(file_release) FILE *file = fopen(path, "rb");
    assert_non_null(file);
    uint8_t *bytes = NULL, piece[4096];
    for (size_t got; (got = fread(piece, 1, sizeof piece, file));)
        bytes_append(&bytes, piece, got);
    return bytes;
}

static struct pdb *open_pdb(const struct pe_image *image, const uint8_t *bytes, size_t size)
{
    struct pe_debug_info info;
    if (!pe_debug_info(image, &info) || pdb_embedded_size(image->memory, info.embedded) > 1 << 20)
        return NULL;
    if (!bytes)
        return pdb_open_embedded(image->memory, info.embedded, info.id);
    int fd = memfd_create("pdb", 0);
    assert_int_equal(write(fd, bytes, size), size);
    return pdb_open_file(fd, info.id);
}

static void read_all(struct holed assembly, const uint8_t *symbols, size_t size,
                     struct reading *all)
{
    *all = (struct reading){0};
    assembly.memory.read = read_holed;
    struct pe_image image;
    struct metadata metadata;
    if (!pe_open(&image, &assembly.memory, 0) ||
        !metadata_open(&metadata, image.memory, image.metadata))
        return;
    AUTO(pdb_release) struct pdb *pdb = open_pdb(&image, symbols, size);
    for (uint32_t row = 1; row < MOST_METHODS; row++) {
        typeof(all->methods[0]) *method = &all->methods[row];
        AUTO(method_text_release) struct method_text text = {0};
        AUTO(array_release) char *file = NULL;
        if (!method_text_read(&metadata, metadata_method_owner(&metadata, row), row, NULL, &text))
            continue;
        all->names += snprintf(method->name, sizeof method->name, "%s", text.name) > 0;
        snprintf(method->exact, sizeof method->exact, "%s",
                 text.metadata_name ? text.metadata_name : text.name);
        if (text.signature)
            all->signatures +=
                snprintf(method->signature, sizeof method->signature, "%s", text.signature) > 0;
        uint32_t line = pdb ? pdb_line(pdb, row, 20, &file) : 0;
        if (line)
            all->places += snprintf(method->place, sizeof method->place, "%u %s", line, file) > 0;
    }
}

static void assert_nothing_wrong(const struct reading *found, const struct reading *truth)
{
    for (size_t row = 0; row < MOST_METHODS; row++) {
        if (!*found->methods[row].name)
            continue;
        assert_string_equal(found->methods[row].exact, truth->methods[row].exact);
        /* A state machine whose method cannot be told keeps the compiler's name. */
        if (text_ends_with(found->methods[row].name, ".MoveNext"))
            continue;
        assert_string_equal(found->methods[row].name, truth->methods[row].name);
        if (*found->methods[row].signature)
            assert_string_equal(found->methods[row].signature, truth->methods[row].signature);
        if (*found->methods[row].place)
            assert_string_equal(found->methods[row].place, truth->methods[row].place);
    }
}

static struct reading truth, found;

TEST(an_unreadable_stretch_gives_nothing_wrong)
{
    AUTO(array_release) uint8_t *assembly = load(SHAPES ".dll");
    AUTO(array_release) uint8_t *pdb = load(SHAPES ".pdb");
    read_all((struct holed){.bytes = assembly}, pdb, arrlenu(pdb), &truth);
    assert_in_range(truth.places, 50, truth.names);
    unsigned partial = 0;
    for (size_t hole = 0; hole < arrlenu(assembly); hole += 23) {
        struct holed holed = {.bytes = assembly, .hole = hole, .hole_end = hole + 23};
        read_all(holed, pdb, arrlenu(pdb), &found);
        assert_nothing_wrong(&found, &truth);
        partial += found.names && found.names < truth.names;
    }
    assert_true(partial > 20);
}

TEST(a_damaged_row_costs_only_its_own_name_or_signature)
{
    AUTO(array_release) uint8_t *assembly = load(SHAPES ".dll");
    read_all((struct holed){.bytes = assembly}, NULL, 0, &truth);
    struct buffer_memory buffer = buffer_memory_over(0, assembly, arrlenu(assembly));
    struct pe_image image;
    struct metadata metadata;
    assert_true(pe_open(&image, &buffer.memory, 0));
    assert_true(metadata_open(&metadata, image.memory, image.metadata));
    const struct metadata_rows *rows = &metadata.tables[TABLE_METHOD_DEF];
    uint8_t *first = assembly + rows->address, *second = first + rows->starts[METADATA_MAX_COLUMNS];
    memset(first + rows->starts[METHOD_DEF_NAME % 16], 0xff, 2);
    memset(second + rows->starts[METHOD_DEF_SIGNATURE % 16], 0xff, 2);
    read_all((struct holed){.bytes = assembly}, NULL, 0, &found);
    assert_nothing_wrong(&found, &truth);
    assert_int_equal(found.names, truth.names - 1);
    assert_int_equal(found.signatures, truth.signatures - 2);
}

TEST(a_small_mapped_image_is_not_taken_for_a_flat_one)
{
    AUTO(array_release) uint8_t *file = load("build/programs/plugin-first/Plugin.dll");
    struct buffer_memory flat_memory = buffer_memory_over(0, file, arrlenu(file));
    struct pe_image flat, mapped;
    assert_true(pe_open(&flat, &flat_memory.memory, 0) && flat.flat);
    assert_true(flat.metadata.address < 4096);
    static uint8_t pages[1 << 16];
    memcpy(pages, file, MIN(arrlenu(file), 4096));
    for (unsigned i = 0; i < flat.section_count; i++)
        memcpy(pages + flat.sections[i].rva, file + flat.sections[i].file_offset,
               flat.sections[i].size);
    struct buffer_memory mapped_memory = buffer_memory_over(0, pages, sizeof pages);
    assert_true(pe_open(&mapped, &mapped_memory.memory, 0));
    assert_false(mapped.flat);
}

TEST(a_foreign_or_cut_pdb_gives_no_lines)
{
    AUTO(array_release) uint8_t *assembly = load("build/programs/plugin-first/Plugin.dll");
    AUTO(array_release) uint8_t *own = load("build/programs/plugin-first/Plugin.pdb");
    AUTO(array_release) uint8_t *other = load("build/programs/plugin-other/Plugin.pdb");
    read_all((struct holed){.bytes = assembly}, own, arrlenu(own), &truth);
    assert_int_equal(truth.places, 1);
    read_all((struct holed){.bytes = assembly}, other, arrlenu(other), &found);
    assert_int_equal(found.places, 0);
    assert_int_equal(found.names, truth.names);
    for (size_t size = 0; size < arrlenu(own); size += 61) {
        read_all((struct holed){.bytes = assembly}, own, size, &found);
        assert_int_equal(found.places, 0);
    }
}

static uint8_t *mutated(const uint8_t *bytes)
{
    uint8_t *copy = NULL;
    bytes_append(&copy, bytes, arrlenu(bytes));
    for (long left = 1 + random() % 24; left && copy; left--)
        copy[random() % arrlenu(copy)] = random() % 3 ? (uint8_t)random() : 0xff;
    return copy;
}

/* Metadata has no checksum, so a changed letter cannot be told from a true one. */
static void survives_mutation(const uint8_t *assembly, const uint8_t *pdb)
{
    srandom(1);
    unsigned with_lines = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO(array_release) uint8_t *damaged = mutated(assembly);
        AUTO(array_release) uint8_t *damaged_pdb = mutated(pdb);
        read_all((struct holed){.bytes = damaged}, damaged_pdb, arrlenu(damaged_pdb), &found);
        with_lines += found.places > 0;
    }
    assert_in_range(with_lines, ROUNDS / 100, ROUNDS - 1);
}

TEST(random_damage_neither_crashes_nor_hangs)
{
    AUTO(array_release) uint8_t *assembly = load(SHAPES ".dll");
    AUTO(array_release) uint8_t *pdb = load(SHAPES ".pdb");
    AUTO(array_release) uint8_t *embedded = load(EMBEDDED);
    survives_mutation(assembly, pdb);
    survives_mutation(embedded, NULL);
}

TEST(a_signature_that_nests_without_end_is_refused)
{
    uint8_t bytes[4096] = {0, 1, 1};
    memset(bytes + 3, 0x1d, sizeof bytes - 3);
    AUTO(array_release) char *text = NULL;
    struct signature_scope scope = {0};
    assert_false(type_text_signature(&scope, cursor_over(bytes, sizeof bytes), &text));
    ARRAY_CLEAR(text);
    bytes[5] = 8;
    assert_true(type_text_signature(&scope, cursor_over(bytes, sizeof bytes), &text));
    assert_string_equal(text, "(int[][])");
}

TEST(random_debug_information_neither_crashes_nor_hangs)
{
    srandom(2);
    srand48(2);
    unsigned decoded = 0;
    for (int round = 0; round < 100 * ROUNDS; round++) {
        /* A pointer to what follows it: for ReadyToRun, a header with one section. */
        uint32_t words[64] = {8, 0, 0, 0, 0, 1, 105, 36};
        bool jit = round / 4 % 2;
        for (size_t i = jit ? 2 : 9; i < COUNT_OF(words); i++)
            words[i] = (uint32_t)mrand48() & ~(0x88888888U & random());
        struct buffer_memory buffer = buffer_memory_over(0, words, sizeof words);
        struct clr clr = {.identity.major = 8 + round % 4};
        struct managed_code code = {.kind = jit ? CODE_JIT : CODE_PRECOMPILED};
        uint32_t il_offset;
        decoded += il_offset_at(&clr, &buffer.memory, &code, random() % 64, &il_offset);
    }
    assert_true(decoded > 100);
}

int main(void)
{
    alarm(300);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unreadable_stretch_gives_nothing_wrong),
        cmocka_unit_test(a_damaged_row_costs_only_its_own_name_or_signature),
        cmocka_unit_test(a_small_mapped_image_is_not_taken_for_a_flat_one),
        cmocka_unit_test(a_foreign_or_cut_pdb_gives_no_lines),
        cmocka_unit_test(random_damage_neither_crashes_nor_hangs),
        cmocka_unit_test(a_signature_that_nests_without_end_is_refused),
        cmocka_unit_test(random_debug_information_neither_crashes_nor_hangs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
