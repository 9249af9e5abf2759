#include "base/alloc.h"
#include "clr/modules.h"
#include "unit.h"

static char path[] = "/app/Shop.dll";
static const struct module first = {.address = 0x1000, .path = path, .build = {1}};
static const struct module rebuilt = {.address = 0x1000, .path = path, .build = {2}};

TEST(a_changed_mvid_shows_a_write_that_the_files_times_hide)
{
    AUTO(modules_deinit) struct modules modules = {0};
    assert_true(modules_trust(&modules, &first, false));
    assert_false(modules_trust(&modules, &rebuilt, false));
    assert_int_equal(modules.overwritten.count, 1);
    assert_string_equal(interner_key(&modules.overwritten, 0), path);
    /* The first build has been copied back. */
    assert_true(modules_trust(&modules, &first, false));
}

TEST(another_build_may_take_the_address_of_a_collectible_module)
{
    AUTO(modules_deinit) struct modules modules = {0};
    assert_true(modules_trust(&modules, &first, true));
    assert_true(modules_trust(&modules, &rebuilt, true));
    assert_true(modules_trust(&modules, &rebuilt, false));
    assert_int_equal(modules.overwritten.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_changed_mvid_shows_a_write_that_the_files_times_hide),
        cmocka_unit_test(another_build_may_take_the_address_of_a_collectible_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
