#include "util/pattern.h"

#include <regex.h>

#include "base/text.h"
#include "base/text_add.h"

enum { LARGEST = 1000, DEEPEST = 32 };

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

/* How often libc copies what comes before `{1,3}` or `+`. Moves past the repetition. */
static size_t read_copies(const char **text)
{
    char *end = (char *)*text;
    size_t least = **text == '{' ? strtoul(end + 1, &end, 10) : 0;
    size_t most = *end == ',' ? strtoul(end + 1, &end, 10) : least;
    size_t copies = **text == '+' ? 2 : MAX(MIN(MAX(least, most), LARGEST), 1) + (least && !most);
    *text = *end == '}' || end == *text ? end + 1 : end;
    return copies;
}

/* libc's time and memory grow steeply with an expression's size once its repetitions are written
 * out, and without bound for a back-reference, which POSIX's extended syntax lacks anyway. */
static const char *excess_of(const char *text)
{
    size_t before[DEEPEST], depth = 0, size = 0, last = 0;
    while (*text && size <= LARGEST) {
        AUTO(array_release) char *unused = NULL;
        if (strchr("{+*?", *text)) {
            size_t grown = (last + 1) * read_copies(&text);
            size += grown - last;
            last = grown;
            continue;
        }
        if (text[0] == '\\' && text[1] >= '1' && text[1] <= '9')
            return "has a back-reference";
        if (*text == '(' && depth == DEEPEST)
            return "nests over 32 deep";
        if (*text == '(')
            before[depth++] = size;
        size++;
        last = *text == ')' && depth ? size - before[--depth] : 1;
        text = *text == '[' ? expand_brackets(text, &unused) : text + (text[0] == '\\' && text[1]);
        text += *text != 0;
    }
    return size > LARGEST ? "has over 1,000 parts once its repetitions are written out" : NULL;
}

struct pattern *pattern_compile(const char *text, struct error *err)
{
    AUTO(array_release) char *posix = to_posix(text);
    const char *excess = excess_of(text);
    if (excess) {
        error_set(err, "the regular expression '%.100s' %s; use a simpler one", text, excess);
        return NULL;
    }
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
