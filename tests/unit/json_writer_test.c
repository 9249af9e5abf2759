#include <math.h>

#include "base/text.h"
#include "export/json.h"
#include "util/json_writer.h"

#include "unit.h"

static void assert_written(const char *start, char *end, const char *wanted)
{
    *end = 0;
    assert_string_equal(start, wanted);
}

TEST(numbers_that_a_reader_would_change_are_strings)
{
    char out[JSON_SCALAR_ROOM];
    uint64_t inexact = UINT64_C(1) << 53;
    assert_written(out, json_write_integer(out, 0, false), "0");
    assert_written(out, json_write_integer(out, inexact - 1, true), "-9007199254740991");
    assert_written(out, json_write_integer(out, inexact, true), "\"-9007199254740992\"");
    assert_written(out, json_write_real(out, 0.1F, true), "0.1");
    assert_written(out, json_write_real(out, 0.1 + 0.2, false), "0.30000000000000004");
    assert_written(out, json_write_real(out, NAN, false), "\"NaN\"");
    assert_written(out, json_write_real(out, -INFINITY, false), "\"-Infinity\"");
}

TEST(jansson_reads_each_character_back)
{
    for (unsigned unit = 1; unit <= 0xffff; unit++) {
        bool is_surrogate = unit >= 0xd800 && unit <= 0xdfff;
        /* A surrogate is tried as part of a pair. */
        uint16_t units[] = {(uint16_t)unit, 'x', 0};
        if (is_surrogate) {
            units[0] = 0xd800 | (unit & 0x3ff);
            units[1] = 0xdc00 | (unit & 0x3ff);
        }
        char utf8[3 * sizeof units + 2];
        struct cursor in = cursor_over(units, sizeof units);
        *json_write_string(utf8, &in) = 0;
        AUTO(array_release) char *ascii = NULL;
        text_add(&ascii, "\"");
        for (in = cursor_over(units, 4); cursor_left(&in);)
            json_add_character(&ascii, &in);
        text_add(&ascii, "\"");

        AUTO(heap_release) char *wanted = text_from_utf16(units, 2);
        json_auto_t *from_utf8 = json_loads(utf8, JSON_DECODE_ANY, NULL);
        json_auto_t *from_ascii = json_loads(ascii, JSON_DECODE_ANY, NULL);
        assert_true(json_equal(from_utf8, from_ascii));
        assert_string_equal(json_string_value(from_ascii), wanted);
    }
}

TEST(half_of_a_pair_becomes_the_replacement_character)
{
    AUTO(array_release) char *text = NULL;
    const uint16_t units[] = {0xd83d, '\n'};
    for (struct cursor in = cursor_over(units, sizeof units); cursor_left(&in);)
        json_add_character(&text, &in);
    assert_string_equal(text, "\\ufffd\\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_that_a_reader_would_change_are_strings),
        cmocka_unit_test(jansson_reads_each_character_back),
        cmocka_unit_test(half_of_a_pair_becomes_the_replacement_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
