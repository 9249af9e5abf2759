/* Text that is JSON is taken apart here, so that each string is scanned as its reader would see it
 * and the result stays JSON. All other text goes straight to secret_scan.c. */
#include "secrets/secrets.h"

#include "base/text_add.h"
#include "secrets/known_secrets.h"
#include "secrets/secret_names.h"
#include "secrets/secret_scan.h"
#include "secrets/secret_shapes.h"

/* JSON in a string of JSON in a string... Text that is nested deeper is scanned as free text. */
enum { DEEPEST_JSON = 3 };

static bool are_shown;

void secrets_show(void)
{
    are_shown = true;
}

bool secrets_are_shown(void)
{
    return are_shown;
}

static bool names_secret(struct slice name)
{
    return secret_is_named_by(name.start, slice_length(name));
}

static bool is_name(struct slice word)
{
    return ascii_is_one_name(word.start, slice_length(word));
}

bool secrets_follow_option(const char *word, size_t length)
{
    return !are_shown && secret_follows_option(word, length);
}

static void find_in(const char *origin, struct slice text, unsigned depth,
                    struct secret_span **spans);

/* The byte that an escape stands for, given what follows its backslash. Returns the escape's end.
 * Characters beyond ASCII are all alike to the scanner, except the ellipsis that marks a cut. */
static const char *unescape(const char *at, const char *end, char *byte)
{
    if (*at != 'u' || end - at < 5) {
        *byte = *at;
        if (ascii_is_letter(*at))
            *byte = *at == 'n' ? '\n' : '\t';
        return at + 1;
    }
    char digits[5] = {at[1], at[2], at[3], at[4]};
    unsigned long unit = strtoul(digits, NULL, 16);
    *byte = (char)MIN(unit, 0x80);
    /* A mask must not fall between the halves of a surrogate pair. */
    bool is_pair = unit >> 10 == 0x36 && end - at >= 11 && starts_with(at + 5, end, "\\u");
    return at + (is_pair ? 11 : 5);
}

static void find_in_json_string(const char *origin, struct slice content, unsigned depth,
                                struct secret_span **spans)
{
    if (!memchr(content.start, '\\', slice_length(content))) {
        secret_scan(origin, content.start, content.end, spans);
        return;
    }
    AUTO(array_release) char *plain = NULL;
    AUTO(array_release) size_t *offsets = NULL; /* where each byte of `plain` came from */
    for (const char *at = content.start; at < content.end;) {
        size_t offset = (size_t)(at - origin);
        if (starts_with(at, content.end, "\\u2026")) {
            text_add(&plain, "…");
            at += strlen("\\u2026");
        } else if (*at == '\\') {
            at = unescape(at + 1, content.end, arraddnptr(plain, 1));
        } else {
            arrput(plain, *at++);
        }
        while (arrlenu(offsets) < arrlenu(plain))
            arrput(offsets, offset);
    }
    arrput(offsets, (size_t)(content.end - origin));
    size_t first = arrlenu(*spans);
    find_in(plain, (struct slice){plain, plain + arrlenu(plain)}, depth + 1, spans);
    for (size_t i = first; i < arrlenu(*spans); i++) {
        struct secret_span *span = &(*spans)[i];
        *span = (struct secret_span){offsets[span->start], offsets[span->end], false};
    }
}

struct json_walk {
    const char *origin;
    unsigned depth; /* of JSON within strings */
    struct secret_span **spans;
    size_t level;        /* of open brackets */
    size_t secret_level; /* at which a secret object or array was opened, plus 1; or 0 */
    struct slice key;    /* of the next value, if it has one */
    struct slice last;   /* the previous value, if that was a string in the same brackets */
};

static bool next_value_is_secret(const struct json_walk *walk)
{
    /* This key is flow's, and names the type of an object. */
    if (is_word(walk->key, "$type"))
        return false;
    if (walk->secret_level)
        return true;
    /* ["--password", "x"] */
    if (!walk->key.start)
        return walk->last.start &&
               secrets_follow_option(walk->last.start, slice_length(walk->last));
    /* {"Key": "Password", "Value": "x"} */
    if (is_word(walk->key, "value"))
        return walk->last.start && names_secret(walk->last) && is_name(walk->last);
    return names_secret(walk->key);
}

static void add_span(struct json_walk *walk, struct slice secret, bool is_number)
{
    struct secret_span span = {(size_t)(secret.start - walk->origin),
                               (size_t)(secret.end - walk->origin), is_number};
    if (span.start < span.end)
        arrput(*walk->spans, span);
}

/* Given what follows the opening quote. Returns what follows the string, or NULL if it has no end.
 */
static const char *take_string(struct json_walk *walk, const char *start, const char *end)
{
    const char *at = start;
    while (at < end && *at != '"')
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    if (at == end)
        return NULL;
    struct slice content = {start, at++};
    while (at < end && is_blank(*at))
        at++;
    bool is_key = at < end && *at == ':';
    if (!is_key && next_value_is_secret(walk))
        add_span(walk, content, false);
    else
        find_in_json_string(walk->origin, content, walk->depth, walk->spans);
    walk->key = is_key ? content : (struct slice){0};
    if (!is_key)
        walk->last = content;
    return at;
}

/* Parsers and the runtime number their tokens, and algorithms their passes. */
static bool names_plain_number(struct slice key)
{
    return is_word(key, "token") || is_word(key, "pass") || is_word(key, "length");
}

/* A number, true, false or null. Returns its end, or NULL if it is none of them. */
static const char *take_literal(struct json_walk *walk, const char *start, const char *end)
{
    struct slice literal = {start, start};
    while (literal.end < end && *literal.end && strchr("0123456789+-.eE", *literal.end))
        literal.end++;
    bool is_number = slice_length(literal);
    while (!is_number && literal.end < end && ascii_is_lower(*literal.end))
        literal.end++;
    if (!is_number && !is_word(literal, "null") && !is_word(literal, "true") &&
        !is_word(literal, "false"))
        return NULL;
    if (is_number && !names_plain_number(walk->key) && next_value_is_secret(walk))
        add_span(walk, literal, true);
    walk->key = walk->last = (struct slice){0};
    return literal.end;
}

static void take_bracket(struct json_walk *walk, char bracket)
{
    if (bracket == '{' || bracket == '[') {
        if (!walk->secret_level && next_value_is_secret(walk))
            walk->secret_level = walk->level + 1;
        walk->level++;
    } else {
        if (walk->secret_level == walk->level)
            walk->secret_level = 0;
        walk->level -= walk->level > 0;
    }
    walk->key = walk->last = (struct slice){0};
}

/* False if the text is not made of JSON's tokens. Their order is not checked. */
static bool find_in_json(struct json_walk *walk, struct slice text)
{
    const char *at = text.start;
    while (at && at < text.end) {
        if (*at == '"')
            at = take_string(walk, at + 1, text.end);
        else if (*at == '{' || *at == '[' || *at == '}' || *at == ']')
            take_bracket(walk, *at++);
        else if (*at == ':' || *at == ',' || is_blank(*at))
            at++;
        else
            at = take_literal(walk, at, text.end);
    }
    return at;
}

static void find_in(const char *origin, struct slice text, unsigned depth,
                    struct secret_span **spans)
{
    const char *first = text.start;
    while (first < text.end && is_blank(*first))
        first++;
    if (first == text.end)
        return;
    if (depth < DEEPEST_JSON && (*first == '{' || *first == '[' || *first == '"')) {
        size_t count = arrlenu(*spans);
        struct json_walk walk = {.origin = origin, .depth = depth, .spans = spans};
        if (find_in_json(&walk, text))
            return;
        if (*spans)
            arrsetlen(*spans, count);
    }
    secret_scan(origin, text.start, text.end, spans);
}

struct secret_span *secrets_find(const char *text, size_t length)
{
    struct secret_span *spans = NULL;
    if (!are_shown && length)
        find_in(text, (struct slice){text, text + length}, 0, &spans);
    if (!arrlenu(spans))
        arrfree(spans);
    return spans;
}

char *secrets_mask(const char *text)
{
    AUTO(array_release) struct secret_span *spans = secrets_find(text, strlen(text));
    if (!spans)
        return NULL;
    AUTO(array_release) char *masked = NULL;
    size_t copied = 0;
    ARRAY_EACH (span, spans) {
        text_add_part(&masked, text + copied, span->start - copied);
        text_add(&masked, span->is_json_number ? "\"" SECRET_MASK "\"" : SECRET_MASK);
        copied = span->end;
    }
    text_add(&masked, text + copied);
    return strcmp(masked, text) == 0 ? NULL : xstrdup(masked);
}

char *secrets_masked_copy(const char *text)
{
    char *masked = secrets_mask(text);
    return masked ? masked : xstrdup(text);
}

/* .NET's configuration also takes /Name for an option. */
static bool is_secret_option(const char *word, size_t length)
{
    if (*word != '/')
        return secrets_follow_option(word, length);
    struct slice name = {word + 1, word + length};
    return names_secret(name) && is_name(name);
}

static char *mask_word(const char *word)
{
    size_t name_length = strcspn(word, "=");
    if (!word[name_length] || !word[name_length + 1])
        return secrets_masked_copy(word);
    /* Without a dash, a word with a ';' is a connection string, of which the rest is of use. */
    struct slice name = {word, word + name_length};
    bool is_setting = *word != '-' && is_name(name) && names_secret(name) && !strchr(word, ';');
    if (!is_setting && !is_secret_option(word, name_length))
        return secrets_masked_copy(word);
    known_secrets_add(name.end + 1, strlen(name.end + 1));
    return xasprintf("%.*s=" SECRET_MASK, (int)name_length, word);
}

void secrets_mask_command(char **words)
{
    if (are_shown)
        return;
    bool is_announced = false;
    ARRAY_EACH (word, words) {
        bool is_secret = is_announced && strncmp(*word, "--", 2) != 0;
        is_announced = word > words && !is_secret && is_secret_option(*word, strlen(*word));
        if (is_secret)
            known_secrets_add(*word, strlen(*word));
        char *masked = is_secret ? xstrdup(SECRET_MASK) : mask_word(*word);
        free(*word);
        *word = masked;
    }
}
