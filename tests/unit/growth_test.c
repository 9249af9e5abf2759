#include "findings/growth.h"
#include "unit.h"

typedef uint64_t curve(uint64_t second);

/* The first second at which a rise of 100 or more is found; 0 if there is none in two hours. */
static uint64_t first_found(curve *value)
{
    struct growth_history growth = {0};
    struct rise rise;
    for (uint64_t second = 1; second < 7200; second++) {
        growth_add(&growth, (struct growth_point){second * SECOND, value(second), 0});
        if (growth_find(&growth, 100, &rise))
            return second;
    }
    return 0;
}

static uint64_t leak(uint64_t second)
{
    return 500 + 10 * second;
}

static uint64_t slow_leak_under_sawtooth(uint64_t second)
{
    return 500 + second / 4 + 40 * (second % 7);
}

static uint64_t late_leak(uint64_t second)
{
    return second < 3000 ? 500 : leak(second - 3000);
}

static uint64_t sawtooth(uint64_t second)
{
    return 500 + 100 * (second % 13);
}

static uint64_t step(uint64_t second)
{
    return second < 100 ? 500 : 50000;
}

static uint64_t warming_cache(uint64_t second)
{
    return 500 + 100000 * second / (second + 10);
}

static void a_steady_rise_is_found(void **state)
{
    (void)state;
    assert_in_range(first_found(leak), 15, 20);
    assert_in_range(first_found(late_leak), 3012, 3022);
    assert_in_range(first_found(slow_leak_under_sawtooth), 400, 700);
}

static void other_shapes_are_not(void **state)
{
    (void)state;
    assert_int_equal(first_found(sawtooth), 0);
    assert_int_equal(first_found(step), 0);
    assert_int_equal(first_found(warming_cache), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_rise_is_found),
        cmocka_unit_test(other_shapes_are_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
