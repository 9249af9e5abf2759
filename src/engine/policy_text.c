/* A policy is one object, whose values are scalars and lists of strings. So a flat list of its
 * tokens is all that an edit needs. Edits go from the back to the front, which keeps the offsets
 * valid. */
#include "engine/policy_text.h"

#include <jansson.h>

#include "base/text.h"
#include "base/text_add.h"
#include "settings/lenient_json.h"

struct token {
    char first;
    size_t start, end;
};

static struct token *read_tokens(const char *text)
{
    AUTO(heap_release) char *bare = xstrdup(text);
    json_blank_comments(bare);
    struct token *tokens = NULL;
    for (const char *at = strchr(bare, '{'); *(at += strspn(at, JSON_SPACE));) {
        size_t start = (size_t)(at - bare);
        at += *at == '"' ? json_quoted_length(at) : 1;
        arrput(tokens, ((struct token){bare[start], start, (size_t)(at - bare)}));
    }
    return tokens;
}

/* Its colon and its opening bracket follow. NULL if there is no such list. */
static const struct token *find_key(const char *text, const struct token *tokens, const char *list)
{
    ARRAY_EACH (token, tokens) {
        if (token->first != '"' || token[1].first != ':')
            continue;
        json_auto_t *key =
            json_loadb(text + token->start, token->end - token->start, JSON_DECODE_ANY, NULL);
        if (strcmp(json_string_value(key), list) == 0)
            return token;
    }
    return NULL;
}

static const struct token *closing_bracket(const struct token *token)
{
    while (token->first != ']')
        token++;
    return token;
}

static void replace(char **text, size_t start, size_t end, const char *part)
{
    char *edited = NULL;
    text_add_part(&edited, *text, start);
    text_add(&edited, part);
    text_add(&edited, *text + end);
    arrfree(*text);
    *text = edited;
}

/* Where the blanks begin that end at `offset`. */
static size_t before_blanks(const char *text, size_t offset)
{
    while (offset && (text[offset - 1] == ' ' || text[offset - 1] == '\t'))
        offset--;
    return offset;
}

static bool begins_line(const char *text, size_t offset)
{
    offset = before_blanks(text, offset);
    return offset && text[offset - 1] == '\n';
}

/* If the closing bracket has its own line, so does the item, and any comment stays beside its own.
 */
static void append_item(char **text, const struct token *close, const char *item)
{
    const struct token *last = close - 1;
    bool is_first = last->first == '[';
    bool has_comma = last->first == ',';
    size_t place = before_blanks(*text, close->start);
    AUTO(array_release) char *part = NULL;
    if (begins_line(*text, close->start))
        text_append(&part, "%.*s  %s%s%s", (int)(close->start - place), *text + place, item,
                    has_comma ? "," : "", strstr(*text, "\r\n") ? "\r\n" : "\n");
    else
        text_append(&part, "%s%s", is_first ? "" : " ", item);
    replace(text, place, place, part);
    if (!is_first && !has_comma)
        replace(text, last->end, last->end, ",");
}

void policy_text_add_entry(char **text, const char *list, const char *entry)
{
    AUTO(array_release) struct token *tokens = read_tokens(*text);
    const struct token *key = find_key(*text, tokens, list);
    json_auto_t *string = json_string(entry);
    AUTO(heap_release) char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    if (!quoted)
        out_of_memory();
    AUTO(heap_release) char *member = xasprintf("\"%s\": [%s]", list, quoted);
    if (key)
        append_item(text, closing_bracket(key), quoted);
    else
        append_item(text, &arrlast(tokens), member);
}

/* The blanks before it go too, unless they indent something else; and so does a line left empty. */
static void remove_token(char **text, const struct token *token)
{
    size_t start = before_blanks(*text, token->start);
    size_t end = token->end;
    if (begins_line(*text, start)) {
        end += strspn(*text + end, " \t\r");
        if ((*text)[end] == '\n')
            end++;
        else
            start = token->start;
    }
    replace(text, start, end, "");
}

static void remove_item(char **text, const struct token *first, const struct token *last)
{
    if (last[1].first == ',')
        last++;
    else if (first[-1].first == ',')
        first--;
    for (; last >= first; last--)
        remove_token(text, last);
}

void policy_text_remove_entry(char **text, const char *list, size_t position)
{
    AUTO(array_release) struct token *tokens = read_tokens(*text);
    const struct token *entry = find_key(*text, tokens, list) + 3 + 2 * position;
    remove_item(text, entry, entry);
}

void policy_text_remove_list(char **text, const char *list)
{
    AUTO(array_release) struct token *tokens = read_tokens(*text);
    const struct token *key = find_key(*text, tokens, list);
    if (key)
        remove_item(text, key, closing_bracket(key));
}
