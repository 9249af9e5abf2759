/* Which method answers for a stack, in findings and in reports. */
#include "analysis/call_tree.h"
#include "base/alloc.h"
#include "base/text.h"
#include "findings/verdict.h"
#include "unit.h"

#define RESUME "System.Threading.Tasks.Task.RunContinuations"
#define RESUME_BOX                                                                                 \
    "System.Runtime.CompilerServices.AsyncTaskMethodBuilder+AsyncStateMachineBox.MoveNext"

/* `names` go from the root to the leaf. Shop is the application, and Npgsql a package. */
static void assert_blamed(const char *names, const char *wanted)
{
    struct capture capture = {0};
    struct tables *tables = &capture.tables;
    tables_init(tables);
    AUTO(heap_release) char *copy = xstrdup(names);
    uint32_t stack = 0;
    for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
        struct frame frame = {.name = tables_add_string(tables, name),
                              .kind = strchr(name, '.') ? FRAME_MANAGED : FRAME_NATIVE,
                              .application = text_starts_with(name, "Shop."),
                              .library = text_starts_with(name, "Npgsql.")};
        stack = tables_add_stack(tables, stack, tables_add_frame(tables, &frame));
    }
    assert_string_equal(tables_frame_name(tables, telling_frame(tables, stack)), wanted);

    struct methods methods = {0};
    struct call_tree tree;
    call_tree_init(&tree, &capture, &methods);
    AUTO(heap_release) uint32_t *sites = call_tree_sites(&tree);
    assert_string_equal(methods.all[sites[tree.node_of_stack[stack]]].name, wanted);
    call_tree_deinit(&tree);
    methods_deinit(&methods);
    tables_deinit(tables);
}

TEST(own_code_comes_before_packages_and_those_before_the_framework)
{
    assert_blamed("Npgsql.Run Shop.Load Npgsql.Read System.IO.Read read", "Shop.Load");
    assert_blamed("Npgsql.Run Npgsql.Read System.IO.Read read", "Npgsql.Read");
    assert_blamed("System.Run System.IO.Read read", "System.IO.Read");
}

TEST(a_finished_async_method_does_not_answer_for_its_continuations)
{
    assert_blamed("Shop.Find " RESUME " Npgsql.Read read", "Npgsql.Read");
    assert_blamed("Shop.Find " RESUME_BOX " System.Json.Write memcpy", "System.Json.Write");
    assert_blamed("Shop.Find " RESUME " " RESUME_BOX " Shop.Show Npgsql.Read", "Shop.Show");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_code_comes_before_packages_and_those_before_the_framework),
        cmocka_unit_test(a_finished_async_method_does_not_answer_for_its_continuations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
