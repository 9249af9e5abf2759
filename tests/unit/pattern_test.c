/* Patterns have the meaning that POSIX gives them. The C library's regexec is the oracle. */
#include "util/pattern.h"

#include <regex.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text_add.h"
#include "unit.h"

static bool matches(const char *expression, const char *text)
{
    struct error err;
    struct pattern *pattern = pattern_compile(expression, &err);
    if (!pattern)
        fail_msg("%s", err.message);
    bool result = pattern_matches(pattern, text);
    assert_int_equal(pattern_given_up(pattern), 0);
    pattern_destroy(pattern);
    return result;
}

TEST(spellings_that_perl_reads_otherwise_keep_their_meaning)
{
    static const struct {
        const char *expression, *hit, *miss;
    } cases[] = {
        {"^\\d+$", "42", "42\n"},   {"^[a\\d]$", "7", "d"},
        {"^[\\.]$", "\\", "a"},     {"^c:[\\]x", "C:\\X", "c:]x"},
        {"a.b", "a\nb", "ab"},      {"^ab+?c", "ac", "axc"},
        {"^a*+a", "aa", "b"},       {"f)", "f)", "f"},
        {"a\\;b", "a;b", "a\\;b"},  {"\\<cart\\>", "/cart/1", "carts"},
        {"^a{,2}$", "aa", "a{,2}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!matches(cases[i].expression, cases[i].hit) ||
            matches(cases[i].expression, cases[i].miss))
            fail_msg("%s", cases[i].expression);
}

TEST(a_text_that_defeats_backtracking_still_gets_its_answer)
{
    AUTO(array_release) char *text = NULL;
    while (arrlenu(text) < 4000)
        text_add(&text, "a");
    text_add(&text, "!c");
    assert_false(matches("(a+)+c", text));
    assert_true(matches("(a+)+[bc]|!c", text));
    assert_true(matches("^(a|b)*!", text));
}

TEST(a_match_that_would_take_minutes_is_given_up_and_counted)
{
    AUTO(array_release) char *text = NULL;
    while (arrlenu(text) < 1 << 20)
        text_add(&text, "a");
    struct error err;
    struct pattern *pattern = pattern_compile("(a|aa){1,100}[xy]", &err);
    assert_false(pattern_matches(pattern, text));
    assert_int_equal(pattern_given_up(pattern), 1);
    assert_true(pattern_matches(pattern, "aaax"));
    assert_int_equal(pattern_given_up(pattern), 1);
    pattern_destroy(pattern);
}

static char *made_up(const char *const *pieces, size_t count, unsigned *seed)
{
    char *text = NULL;
    text_add(&text, "");
    for (int left = rand_r(seed) % 7; left > 0; left--)
        text_add(&text, pieces[(size_t)rand_r(seed) % count]);
    return text;
}

static void compare(const char *expression, struct pattern *pattern, const regex_t *oracle,
                    unsigned *seed)
{
    static const char *const letters[] = {"a", "A", "b", "1", " ", "\\", "]", "-", ")", "\xc3\xa9"};
    for (int i = 0; i < 20; i++) {
        AUTO(array_release) char *text = made_up(letters, COUNT_OF(letters), seed);
        if (pattern_matches(pattern, text) != (regexec(oracle, text, 0, NULL, 0) == 0))
            fail_msg("'%s' on '%s'", expression, text);
    }
}

TEST(made_up_expressions_agree_with_the_c_library)
{
    static const char *const pieces[] = {
        "a",    "B",     "1",     ".",    "*",       "+",         "?",           "{2}",
        "{1,}", "{0,2}", "{",     "}",    "(",       ")",         "|",           "[",
        "]",    "[^",    "[a-b]", "[]-]", "[\\]",    "[:alpha:]", "[[:upper:]]", "[[.-.]]",
        "\\.",  "\\\\",  "\\w",   "\\s",  "\xc3\xa9"};
    unsigned seed = 1, compared = 0;
    for (int i = 0; i < 10000; i++) {
        AUTO(array_release) char *middle = made_up(pieces, COUNT_OF(pieces), &seed);
        AUTO(heap_release) char *expression = xasprintf(i % 2 ? "^%s$" : "%s", middle);
        struct error err;
        struct pattern *pattern = pattern_compile(expression, &err);
        regex_t oracle;
        bool is_valid = regcomp(&oracle, expression, REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0;
        if (is_valid != (pattern != NULL))
            fail_msg("'%s' is %s", expression, is_valid ? "valid" : "not valid");
        if (!is_valid)
            continue;
        compare(expression, pattern, &oracle, &seed);
        compared++;
        regfree(&oracle);
        pattern_destroy(pattern);
    }
    assert_true(compared > 3000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_that_perl_reads_otherwise_keep_their_meaning),
        cmocka_unit_test(a_text_that_defeats_backtracking_still_gets_its_answer),
        cmocka_unit_test(a_match_that_would_take_minutes_is_given_up_and_counted),
        cmocka_unit_test(made_up_expressions_agree_with_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
