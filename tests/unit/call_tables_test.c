#include <elf.h>

#include "arch/known.h"
#include "base/alloc.h"
#include "clr/call_tables.h"
#include "unit.h"

enum { RELOCATIONS = 10000, PAIRS = 20, CODE = 0x1000000, TABLE = 0x2000000 };

static struct {
    char name[8];
    Elf64_Rela relocations[RELOCATIONS];
} made_up = {.name = "Sleep"};

/* Finds a table whose relocations start at `first`, among others that are of no table. */
static size_t count_found(size_t first)
{
    const struct arch *arch = arch_native();
    for (size_t i = 0; i < RELOCATIONS; i++) {
        bool is_name = i >= first && i - first < 2 * (size_t)PAIRS && (i - first) % 2 == 0;
        made_up.relocations[i] = (Elf64_Rela){TABLE + 8 * i, arch->elf_relative_relocation,
                                              is_name ? 0 : CODE + (int64_t)i};
    }
    struct buffer_memory memory = buffer_memory_over(0, &made_up, sizeof made_up);
    struct native_image image = {.elf = {.memory = &memory.memory,
                                         .arch = arch,
                                         .code = {CODE, TABLE},
                                         .relocations = {sizeof made_up.name, sizeof made_up}}};
    AUTO(array_release) struct named_function *functions = NULL;
    call_tables_read(&image, &functions);
    for (size_t i = 0; i < arrlenu(functions); i++)
        assert_int_equal(functions[i].start, CODE + first + 2 * i + 1);
    return arrlenu(functions);
}

TEST(a_table_is_found_whole_wherever_it_lies)
{
    for (size_t first = 0; first <= RELOCATIONS - 2 * PAIRS; first += first % 4096 > 4000 ? 1 : 8)
        assert_int_equal(count_found(first), PAIRS);
    assert_int_equal(count_found(RELOCATIONS - 2 * PAIRS), PAIRS);
}

TEST(a_run_that_the_end_cuts_short_is_no_table)
{
    assert_int_equal(count_found(RELOCATIONS - 7), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_is_found_whole_wherever_it_lies),
        cmocka_unit_test(a_run_that_the_end_cuts_short_is_no_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
