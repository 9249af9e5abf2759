#include "tracing/budget.h"
#include "unit.h"

#define STEP 1e7

/* Ten milliseconds, in which each figure is a number of busy cores. */
static void pass(struct budget *budget, double own, double probes, double compiling)
{
    budget_account(budget, &(struct spending){.elapsed = STEP,
                                              .process = (own + probes + compiling) * STEP,
                                              .probes = probes * STEP,
                                              .first_compilations = compiling * STEP});
}

/* The steps until a cut, or `most`. */
static int steps_to_cut(struct budget *budget, double own, double probes, int most, double *excess)
{
    int steps = 0;
    for (*excess = 0; *excess == 0 && steps < most; steps++) {
        pass(budget, own, probes, 0);
        *excess = budget_take_excess(budget);
    }
    return steps;
}

TEST(probes_within_the_share_are_never_cut)
{
    struct budget budget = budget_create(0.1);
    double excess;
    assert_int_equal(steps_to_cut(&budget, 4, 0.39, 100000, &excess), 100000);
    /* An idle process counts as using a tenth of a core. */
    assert_int_equal(steps_to_cut(&budget, 0, 0.009, 100000, &excess), 100000);
}

TEST(one_cut_is_enough)
{
    struct budget budget = budget_create(0.1);
    double excess;
    assert_in_range(steps_to_cut(&budget, 1, 0.5, 1000, &excess), 25, 27);
    assert_float_equal(excess, 0.9, 0.001);
    assert_int_equal(steps_to_cut(&budget, 1, 0.5 * (1 - excess), 100000, &excess), 100000);
}

TEST(a_long_quiet_time_does_not_pay_for_a_long_slow_one)
{
    struct budget budget = budget_create(0.1);
    double excess;
    steps_to_cut(&budget, 1, 0, 100000, &excess);
    assert_in_range(steps_to_cut(&budget, 1, 0.5, 1000, &excess), 25, 27);
}

TEST(compiling_has_what_the_probes_leave)
{
    struct budget budget = budget_create(0.1);
    for (int i = 0; i < 100000; i++)
        pass(&budget, 1, 0.05, 0.04);
    assert_true(budget_allows_compiling(&budget));
    int steps = 0;
    for (; budget_allows_compiling(&budget); steps++)
        pass(&budget, 1, 0.05, 0.55);
    assert_in_range(steps, 100, 101);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(probes_within_the_share_are_never_cut),
        cmocka_unit_test(one_cut_is_enough),
        cmocka_unit_test(a_long_quiet_time_does_not_pay_for_a_long_slow_one),
        cmocka_unit_test(compiling_has_what_the_probes_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
