/* A log gives the same lines in each encoding, wherever its reads are cut. */
#include "util/lines.h"

#include "base/alloc.h"
#include "base/text.h"
#include "unit.h"

struct collector {
    struct line_sink sink;
    char *text;
};

static void collect(struct line_sink *self, const char *line)
{
    text_append(&((struct collector *)self)->text, "<%s>", line);
}

static void expect_lines(const char *bytes, size_t size, const char *expected)
{
    for (size_t cut = 0; cut <= size; cut++) {
        struct collector collector = {.sink = {collect}};
        AUTO(lines_deinit) struct lines lines = {0};
        lines_feed(&lines, (const uint8_t *)bytes, cut, &collector.sink);
        lines_feed(&lines, (const uint8_t *)bytes + cut, size - cut, &collector.sink);
        assert_non_null(collector.text);
        assert_string_equal(collector.text, expected);
        arrfree(collector.text);
    }
}

#define EXPECT_LINES(bytes, expected) expect_lines(bytes, sizeof(bytes) - 1, expected)

TEST(a_byte_order_mark_chooses_the_encoding)
{
    EXPECT_LINES("\xef\xbb\xbfx\r\ny\nunfinished", "<x><y>");
    EXPECT_LINES("\xff\xfex\0\r\0\n\0\x3d\xd8\0\xde\n\0", "<x><\U0001F600>");
    EXPECT_LINES("\xfe\xff\0x\0\r\0\n\xd8\x3d\xde\0\0\n", "<x><\U0001F600>");
}

TEST(lookalikes_are_neither_marks_nor_line_ends)
{
    EXPECT_LINES("x\n\xff\xfey\n", "<x><\xff\xfey>");
    EXPECT_LINES("\xff\xfe\n\x01\n\0", "<\u010a>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_byte_order_mark_chooses_the_encoding),
        cmocka_unit_test(lookalikes_are_neither_marks_nor_line_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
