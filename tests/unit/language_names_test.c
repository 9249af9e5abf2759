/* The names on the left are as the F# and Visual Basic compilers write them. */
#include "metadata/language_names.h"

#include "base/alloc.h"
#include "unit.h"

TEST(generated_code_is_named_for_its_source)
{
    static const char *const cases[][2] = {
        {"Shop+load@4.MoveNext", "Shop.load"},
        {"Shop+Cart+items@31.GenerateNext", "Shop+Cart.items"},
        {"Shop+fetch@7-2.Invoke", "Shop.fetch.lambda@7-2"},
        {"Shop.Cart+VB$StateMachine_3_Load_All.MoveNext", "Shop.Cart.Load_All"},
        {"Shop.Cart+_Closure$__._Lambda$__2-0", "Shop.Cart.lambda#2-0"},
        {"Shop.Cart+_Closure$__2-0._Lambda$__1", "Shop.Cart.lambda#2-0-1"},
        {"Shop.Cart+_Closure$__+VB$StateMachine___Lambda$__2-1.MoveNext", "Shop.Cart.lambda#2-1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(array_release) char *name = language_source_name(cases[i][0]);
        assert_non_null(name);
        assert_string_equal(name, cases[i][1]);
    }
}

TEST(other_names_are_left_alone)
{
    static const char *const names[] = {"Shop.Cart.MoveNext",
                                        "Shop+load@4..ctor",
                                        "Shop+load@4.get_Data",
                                        "Shop+@4.Invoke",
                                        "Shop+mail@home.Invoke",
                                        "Shop+VB$StateMachine_3_Load.Dispose",
                                        "Shop+VB$StateMachine_3.MoveNext",
                                        "Shop+VB$StateMachine_3_.MoveNext",
                                        "main@"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_null(language_source_name(names[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_code_is_named_for_its_source),
        cmocka_unit_test(other_names_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
