#include "unit.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "filter/filter.h"
#include "filter/near_names.h"

static const struct filter_subject subjects[] = {
    {"/srv/Shop/Shop.dll", "Shop", "Shop.Cart", "Shop.Cart.Add"},
    {"/srv/Shop/Shop.dll", "Shop", "Shop.Cart", "Shop.Cart.get_Total"},
    {"/srv/Shop/Shop.dll", "Shop", "Shop.Cart", "Shop.Cart.Add.lambda#0"},
    {"/srv/Shop/Shop.dll", "Shop", "Shop.Cart+Line", "Shop.Cart+Line..ctor"},
    {"/srv/Shop/MyShop.dll", "Shop.Carts", "Shop.Carts.AddressBook", "Shop.Carts.AddressBook.Find"},
    {"/srv/Shop/Acme.Shop.dll", "", "Adder", "Adder.Main"},
};

/* `expected` has the indexes of the subjects that match. */
static void assert_selects(const char *text, const char *expected)
{
    struct error err = {0};
    AUTO(filter_release) struct filter *filter = filter_parse(text, &err);
    assert_string_equal(err.message, "");
    char found[COUNT_OF(subjects) + 1] = {0}, *end = found;
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        if (!filter_matches(filter, &subjects[i]))
            continue;
        *end++ = (char)('0' + i);
        assert_true(filter_may_match_module(filter, subjects[i].module));
    }
    if (strcmp(found, expected) != 0)
        fail_msg("%s selects '%s', not '%s'", text, found, expected);
}

TEST(a_value_matches_a_name_or_its_end)
{
    assert_selects("Module == Shop.dll", "0123");
    assert_selects("Module == /srv/Shop/MyShop.dll", "4");
    assert_selects("Module == Shop", "");
    assert_selects("Class == Cart", "012");
    assert_selects("Class == art", "");
    assert_selects("Class == cart", "");
    assert_selects("Class == Line", "3");
    assert_selects("Class == Cart+Line", "3");
    assert_selects("Function == Add", "0");
    assert_selects("Function == \"Cart.Add\"", "0");
    assert_selects("Function == .ctor", "3");
    assert_selects("Namespace == Shop", "0123");
    assert_selects("Namespace == \"\"", "5");
}

TEST(a_star_matches_a_prefix)
{
    assert_selects("Function == get_*", "1");
    assert_selects("Function == Add*", "02");
    assert_selects("Function == Add.*", "2");
    assert_selects("Function == Cart.*", "012");
    assert_selects("Class == Cart*", "0123");
    assert_selects("Class == Shop*", "01234");
    assert_selects("Namespace == Shop.*", "4");
    assert_selects("Module == Shop*", "0123");
    assert_selects("Module == /srv/*", "012345");
    assert_selects("Function == * && Namespace == *", "012345");
}

TEST(operators_bind_as_in_c)
{
    assert_selects("Module == Shop.dll && !(Function == get_* || Class == Line)", "02");
    assert_selects("Class == Adder || Class == Cart && Function == Add", "05");
    assert_selects("(Class==Adder||Class==Cart)&&Function!=Add", "125");
    assert_selects("!Class == Cart && !!TRUE && !false", "345");
    assert_selects(" false\n", "");
}

TEST(a_module_is_ruled_out_only_when_no_name_could_match)
{
    struct error err;
    AUTO(filter_release)
    struct filter *filter =
        filter_parse("Module == A.dll && Class == X || !(Module != B.dll || Class == Y)", &err);
    assert_true(filter_may_match_module(filter, "/A.dll"));
    assert_true(filter_may_match_module(filter, "/B.dll"));
    assert_false(filter_may_match_module(filter, "/C.dll"));
}

static void assert_refused(const char *text, const char *part)
{
    struct error err = {0};
    assert_null(filter_parse(text, &err));
    if (!strstr(err.message, part))
        fail_msg("'%s' lacks '%s'", err.message, part);
}

TEST(an_error_points_at_its_column)
{
    assert_refused("Class = Cart", "column 7: expected == or !=\n  Class = Cart\n        ^");
    assert_refused("Class == \xc3\xa9 & true", "column 12: expected && or ||");
    assert_refused("", "column 1: expected Module");
    assert_refused("Method == Add", "column 1: expected Module");
    assert_refused("Class ==", "column 9: expected a name");
    assert_refused("Class == *Cart", "column 10: a * can only end");
    assert_refused("Class == \"Cart", "column 10: this quote");
    assert_refused("Class == 'Cart'", "column 10: a value is bare");
    assert_refused("true && (true", "column 9: this ( is never");
    assert_refused("(true true)", "column 7: expected &&, || or )");
    assert_refused("true)", "column 5: this ) has no (");
    assert_refused("true &&", "column 8: expected Module");
}

TEST(length_and_nesting_are_limited)
{
    AUTO(array_release) char *text = NULL;
    while (arrlenu(text) < FILTER_LONGEST - 40)
        text_append(&text, "Class == X || ");
    text_append(&text, "Class == Adder");
    assert_selects(text, "5");
    text_append(&text, " ?");
    assert_refused(text, "\n  ...");
    text_append(&text, "%100s", "");
    assert_refused(text, "may have 16384");

    char nested[2 * FILTER_DEEPEST + 7] = {0};
    memset(mempcpy(memset(nested, '(', FILTER_DEEPEST + 1) + FILTER_DEEPEST + 1, "true", 4), ')',
           FILTER_DEEPEST);
    assert_selects(nested + 1, "012345");
    assert_refused(nested, "column 65: parentheses nest");
}

static void assert_advice(const char *text, const char *expected)
{
    struct error err;
    AUTO(filter_release) struct filter *filter = filter_parse(text, &err);
    AUTO(near_names_release) struct near_names *names = near_names_create(filter);
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        near_names_consider(names, &subjects[i]);
    AUTO(heap_release) char *advice = near_names_advice(names);
    assert_string_equal(advice ? advice : "(none)", expected);
}

TEST(advice_names_what_is_near)
{
    assert_advice("Class == Crat", "no Class is Crat: did you mean Shop.Cart?");
    assert_advice("Module == shop", "no Module is shop: did you mean Shop.dll?");
    assert_advice("Function == Get_*", "no Function is Get_*: did you mean Shop.Cart.get_Total?");
    assert_advice("Function == Cart", "no Function is Cart, but a Class is");
    assert_advice("Class == Zebra && Function == Fnid",
                  "no Class is Zebra; no Function is Fnid: did you mean "
                  "Shop.Carts.AddressBook.Find?");
    assert_advice("Class == Cart && Function != Zebra", "(none)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_matches_a_name_or_its_end),
        cmocka_unit_test(a_star_matches_a_prefix),
        cmocka_unit_test(operators_bind_as_in_c),
        cmocka_unit_test(a_module_is_ruled_out_only_when_no_name_could_match),
        cmocka_unit_test(an_error_points_at_its_column),
        cmocka_unit_test(length_and_nesting_are_limited),
        cmocka_unit_test(advice_names_what_is_near),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
