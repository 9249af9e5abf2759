/* A policy may have comments and trailing commas, and an edit changes only what it must. */
#include "engine/policy_edit.h"

#include "base/text_add.h"
#include "settings/policy.h"
#include "unit.h"

static json_t *parse(const char *text, struct error *err)
{
    AUTO(array_release) char *growing = NULL;
    text_add(&growing, text);
    return policy_parse(growing, err);
}

static char *edit(const char *text, const char *client, bool enables)
{
    AUTO(array_release) char *growing = NULL;
    text_add(&growing, text);
    struct error err;
    char *edited = policy_edit_text(growing, client, enables, &err);
    if (!edited)
        fail_msg("%s: %s", text, err.message);
    return edited;
}

TEST(comments_and_trailing_commas_are_skipped_but_not_inside_strings)
{
    struct error err;
    json_auto_t *policy = parse("\xef\xbb\xbf// {\"version\": 2}\r\n"
                                "{ /* \" */ \"version\": 1, // \"\n"
                                "  \"keys\": [\"RW//a/*b*/\", \"\\\",]\", /**/ ],\n} // the end",
                                &err);
    json_auto_t *expected = json_pack("{si s[ss]}", "version", 1, "keys", "RW//a/*b*/", "\",]");
    assert_true(json_equal(policy, expected));
}

TEST(other_faults_are_still_refused_with_their_line)
{
    static const char *const lists[] = {"[,]", "[\"a\",,]", ",", "[] /* open", "[] /", "[\"a\\"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        AUTO(heap_release)
        char *text = xasprintf("/*\n*/{\"version\": 1,\n\"block\": %s}", lists[i]);
        struct error err;
        assert_null(parse(text, &err));
        assert_non_null(strstr(err.message, "line 3"));
    }
}

TEST(an_edit_keeps_the_layout)
{
    static const struct {
        const char *before, *client;
        bool enables;
        const char *after;
    } cases[] = {
        {"{\"version\": 1}", "a", false, "{\"version\": 1, \"block\": [\"a\"]}"},
        {"{\r\n  \"version\": 1 // ours\r\n}\r\n", "a\"", false,
         "{\r\n  \"version\": 1, // ours\r\n  \"block\": [\"a\\\"\"]\r\n}\r\n"},
        {"{\"version\": 1, \"block\": [\n    \"a\", // slow\n  ],}", "b", false,
         "{\"version\": 1, \"block\": [\n    \"a\", // slow\n    \"b\",\n  ],}"},
        {"{\"version\": 1, \"block\": [\n  \"a\", // slow\n  \"b\"\n]}", "B", true,
         "{\"version\": 1, \"block\": [\n  \"a\" // slow\n]}"},
        {"{\"bl\\u006fck\": [\"a\" /* slow */], \"version\": 1}", "all", true,
         "{ /* slow */ \"version\": 1}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(array_release) char *edited = edit(cases[i].before, cases[i].client, cases[i].enables);
        assert_string_equal(edited, cases[i].after);
    }
}

TEST(a_zero_byte_after_a_number_is_refused)
{
    static const char bytes[] = "{\"version\": 1\0}";
    AUTO(array_release) char *text = NULL;
    text_add_part(&text, bytes, sizeof bytes - 1);
    struct error err;
    assert_null(policy_parse(text, &err));
    assert_string_equal(err.message, "it holds a zero byte");
}

static size_t count_comments(const char *text)
{
    size_t count = 0;
    for (; (text = strstr(text, "note")); text++)
        count++;
    return count;
}

TEST(any_edits_keep_every_comment_wherever_it_is)
{
    static const char *const gaps[] = {"", " ", "\n", "\r\n\t", "/*note,]*/", " // note \"\n"};
    static const char *const clients[] = {"a", "b", "block", "all"};
    unsigned seed = 1;
    for (int round = 0; round < 500; round++) {
        AUTO(array_release) char *text = NULL;
        for (const char *at =
                 "_{_\"except\"_:_[_]_,_\"version\"_:_1_,_\"block\"_:_[_\"a\"_,_\"b\"_?_]_?_}_";
             *at; at++) {
            if (*at == '_')
                text_add(&text, gaps[(size_t)rand_r(&seed) % COUNT_OF(gaps)]);
            else if (*at == '?')
                text_add_part(&text, ",", (size_t)rand_r(&seed) % 2);
            else
                text_add_part(&text, at, 1);
        }
        size_t comments = count_comments(text);
        for (int step = 0; step < 6; step++) {
            const char *client = clients[(size_t)rand_r(&seed) % COUNT_OF(clients)];
            bool enables = rand_r(&seed) % 2;
            AUTO(array_release) char *before = text;
            text = edit(before, client, enables);
            struct error err;
            json_auto_t *policy = parse(text, &err);
            if (!policy || policy_admits(policy, (const char *[]){client, NULL}) != enables ||
                count_comments(text) != comments)
                fail_msg("%s\nbecame\n%s", before, text);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comments_and_trailing_commas_are_skipped_but_not_inside_strings),
        cmocka_unit_test(other_faults_are_still_refused_with_their_line),
        cmocka_unit_test(an_edit_keeps_the_layout),
        cmocka_unit_test(a_zero_byte_after_a_number_is_refused),
        cmocka_unit_test(any_edits_keep_every_comment_wherever_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
