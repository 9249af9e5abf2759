/* Durations as people type them. */
#include "base/units.h"

#include "base/alloc.h"
#include "unit.h"

TEST(a_clock_is_read_as_dotnet_trace_and_a_timespan_write_it)
{
    static const struct {
        const char *text;
        uint64_t ms;
    } cases[] = {{"00:00:30", 30000},      {"0:1:5", 65000},         {"00:00:00:30", 30000},
                 {"01:02:03", 3723000},    {"00:00:01.25", 1250},    {"48:00:00", 172800000},
                 {"1:00:00:01", 86401000}, {"1.00:00:01", 86401000}, {"1.5s", 1500}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t ns;
        struct error err;
        assert_true(duration_parse(cases[i].text, &ns, &err));
        assert_int_equal(ns, cases[i].ms * MILLISECOND);
    }
}

TEST(a_clock_that_is_ambiguous_or_broken_is_refused)
{
    static const char *const texts[] = {"00:30",     "1.00:30",      "00:00:60",  "00:60:00",
                                        "00:00:",    ":00:30",       "0:0:0:0:1", "00:00:30s",
                                        "-00:00:30", "00:00:1.5:00", "00:00:01.", "999:00:00:00"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        uint64_t ns;
        struct error err;
        assert_false(duration_parse(texts[i], &ns, &err));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clock_is_read_as_dotnet_trace_and_a_timespan_write_it),
        cmocka_unit_test(a_clock_that_is_ambiguous_or_broken_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
