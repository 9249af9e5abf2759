#include "util/sql_text.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "base/text_add.h"

static bool is_in_word(char character)
{
    unsigned char byte = (unsigned char)character;
    return isalnum(byte) || byte >= 0x80 || (byte && strchr("_$@#", byte));
}

static const char *past(const char *at, const char *ending)
{
    const char *found = strstr(at, ending);
    return found ? found + strlen(ending) : at + strlen(at);
}

/* Dialects differ on whether a backslash escapes a quote, and a wrong guess would turn the next
 * value inside out. So such a string is taken to last to the end of the command. */
static const char *past_string(const char *at)
{
    do {
        const char *quote = strchr(at + 1, '\'');
        if (!quote || quote[-1] == '\\')
            return at + strlen(at);
        at = quote + 1;
    } while (*at == '\'');
    return at;
}

/* PostgreSQL's $$text$$ or $tag$text$tag$. Gives `at` itself for anything else. */
static const char *past_dollar_string(const char *at)
{
    const char *tag_end = at + 1;
    while (isalpha((unsigned char)*tag_end) || *tag_end == '_' ||
           (tag_end > at + 1 && isdigit((unsigned char)*tag_end)))
        tag_end++;
    if (*tag_end != '$')
        return at;
    AUTO(heap_release) char *tag = xasprintf("%.*s", (int)(tag_end + 1 - at), at);
    return past(tag_end + 1, tag);
}

/* Each of these gives `at` itself if nothing of its kind begins there. */
static const char *past_literal(const char *at)
{
    if (*at == '\'')
        return past_string(at);
    if (*at && strchr("NnEeXxBb", *at) && at[1] == '\'')
        return past_string(at + 1);
    if (*at == '$')
        return past_dollar_string(at);
    if (isdigit((unsigned char)*at))
        while (isalnum((unsigned char)*at) || *at == '.')
            at++;
    return at;
}

static const char *past_blank(const char *at)
{
    if (text_starts_with(at, "--"))
        return past(at, "\n");
    if (text_starts_with(at, "/*"))
        return past(at + 2, "*/");
    return at + (isspace((unsigned char)*at) != 0);
}

/* A word, a quoted name, or else one character. */
static const char *past_token(const char *at)
{
    if (*at == '"' || *at == '`')
        return past(at + 1, (char[]){*at, 0});
    if (!is_in_word(*at))
        return at + 1;
    while (is_in_word(*at))
        at++;
    return at;
}

static char *cut_copy(const char *text, size_t longest)
{
    if (strlen(text) <= longest)
        return xstrdup(text);
    while (longest && (text[longest] & 0xc0) == 0x80)
        longest--;
    return xasprintf("%.*s...", (int)longest, text);
}

char *sql_without_values(const char *sql, size_t longest)
{
    AUTO(array_release) char *text = NULL;
    text_add(&text, "");
    bool spaced = false;
    for (const char *at = sql, *end; *at && arrlenu(text) <= longest; at = end) {
        end = past_blank(at);
        if (end != at) {
            spaced = arrlenu(text) > 0;
            continue;
        }
        text_add(&text, spaced ? " " : "");
        spaced = false;
        end = past_literal(at);
        if (end != at) {
            text_add(&text, "?");
        } else {
            end = past_token(at);
            text_add_part(&text, at, (size_t)(end - at));
        }
    }
    return cut_copy(text, longest);
}

char *sql_abbreviated(const char *sql, size_t longest)
{
    const char *from = strcasestr(sql, " FROM ");
    if (strlen(sql) <= longest || !from || strncasecmp(sql, "SELECT ", strlen("SELECT ")) != 0)
        return cut_copy(sql, longest);
    AUTO(heap_release) char *shorter = xasprintf("SELECT ...%s", from);
    return cut_copy(shorter, longest);
}
