#include "base/pattern.h"

#include <regex.h>

#include "base/text.h"
#include "base/text_add.h"

struct pattern {
    regex_t regex;
};

/* Copies a bracket expression, in which a backslash is otherwise no escape; returns its end. */
static const char *expand_brackets(const char *text, char **posix)
{
    size_t opening = 1 + (text[1] == '^');
    opening += text[opening] == ']';
    text_add_part(posix, text, opening);
    for (text += opening; *text && *text != ']';) {
        const char *class_end = text_starts_with(text, "[:") ? strstr(text, ":]") : NULL;
        bool digit = text_starts_with(text, "\\d");
        size_t length = class_end ? (size_t)(class_end - text) + 2 : 1U + digit;
        text_add_part(posix, digit ? "0-9" : text, digit ? 3 : length);
        text += length;
    }
    return text;
}

static char *to_posix(const char *text)
{
    char *posix = NULL;
    text_add(&posix, "");
    while (*text) {
        size_t length = text[0] == '\\' && text[1] ? 2 : 1;
        if (*text == '[') {
            text = expand_brackets(text, &posix);
            continue;
        }
        if (text_starts_with(text, "\\d"))
            text_add(&posix, "[0-9]");
        else if (text_starts_with(text, "\\;"))
            text_add(&posix, ";");
        else
            text_add_part(&posix, text, length);
        text += length;
    }
    return posix;
}

struct pattern *pattern_compile(const char *text, struct error *err)
{
    AUTO(array_release) char *posix = to_posix(text);
    struct pattern *pattern = xcalloc(1, sizeof *pattern);
    int status = regcomp(&pattern->regex, posix, REG_EXTENDED | REG_ICASE | REG_NOSUB);
    if (!status)
        return pattern;
    char reason[128];
    regerror(status, &pattern->regex, reason, sizeof reason);
    free(pattern);
    error_set(err, "'%s' is not a regular expression (%s)", text, reason);
    return NULL;
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
    return regexec(&pattern->regex, text, 0, NULL, 0) == 0;
}

void pattern_destroy(struct pattern *pattern)
{
    if (pattern)
        regfree(&pattern->regex);
    free(pattern);
}
