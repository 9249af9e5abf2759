/* One pass, word by word. A word may begin a secret that its shape gives away (secret_shapes.c), or
 * end a name that announces one. The scan resumes after each secret that it finds.
 *
 * That is linear because a rule either takes all that it has read as the secret, or gives up within
 * LOOKAHEAD bytes. */
#include "secrets/secret_scan.h"

#include "base/alloc.h"
#include "secrets/secret_names.h"
#include "secrets/secret_shapes.h"

enum { LOOKAHEAD = 128, LONGEST_KEY = 40, SHORTEST_QUERY_SECRET = 16, SHORTEST_IN_SENTENCE = 12 };

enum separator {
    SEPARATOR_NONE,
    SEPARATOR_EQUALS,        /* password=x */
    SEPARATOR_SPACED_EQUALS, /* password = x */
    SEPARATOR_COLON,         /* password: x */
    SEPARATOR_OPTION,        /* --password x */
    SEPARATOR_SPACE,         /* password 'x' */
    SEPARATOR_TAG,           /* <password>x */
};

/* A name that may announce a secret, and where its value begins. */
struct assignment {
    struct slice text; /* all that is scanned */
    struct slice name;
    char before; /* what precedes the name, or NUL */
    enum secret_kind kind;
    enum separator separator;
    const char *value;
};

static bool is_quote(char c)
{
    return c == '"' || c == '\'' || c == '`';
}

static bool is_name_character(char c)
{
    return ascii_is_alphanumeric(c) || c == '_' || c == '-' || c == '.' || c == ':';
}

static const char *skip_all(const char *at, const char *end, char c)
{
    const char *limit = look_limit(at, end, LOOKAHEAD);
    while (at < limit && *at == c)
        at++;
    return at;
}

/* Skips a quote, and the backslashes that escape it in nested text. */
static const char *skip_quote(const char *at, const char *end)
{
    const char *quote = skip_all(at, end, '\\');
    return quote < end && is_quote(*quote) ? quote + 1 : at;
}

/* Whether "Max Pool Size=" or its like stands here. */
static bool starts_pair(const char *at, const char *end)
{
    const char *limit = look_limit(at, end, LONGEST_KEY);
    if (at == end || !(ascii_is_letter(*at) || *at == '_' || *at == '$'))
        return false;
    at++;
    while (at < limit && (is_name_character(*at) || *at == ' '))
        at++;
    return starts_with(at, end, "=") || starts_with(at, end, "%3D");
}

/* A password may hold any punctuation, so that ends a value only where the text goes on as a list
 * or a quotation would. */
static bool ends_value(const char *at, const char *end)
{
    if (ascii_is_alphanumeric(*at))
        return false;
    if (*at == ';' || *at == ',' || *at == '&')
        return starts_pair(at + 1, end);
    if (*at == '%')
        return starts_with(at, end, "%26") && starts_pair(at + 3, end);
    const char *next = skip_quote(at, end);
    if (next > at)
        return next == end || is_blank(*next) || strchr(",:;)]}>/", *next);
    return is_blank(*at) || starts_with(at, end, "</") || is_cut_at(at, end);
}

/* An unquoted value, less the punctuation of the sentence around it. */
static struct slice bare_value(const char *start, const char *end)
{
    const char *at = start;
    while (at < end && !ends_value(at, end))
        at++;
    while (at > start && strchr(".,;:)]}'\"", at[-1]))
        at--;
    return (struct slice){start, at};
}

/* What lies inside quotes or brackets. With no closing one, it is the rest of the line. */
static struct slice enclosed_value(const char *opening, const char *start, const char *end)
{
    char closing = start[-1];
    if (!is_quote(closing))
        closing = closing == '{' ? '}' : ']';
    size_t escapes = (size_t)(start - opening) - 1, backslashes = 0;
    const char *at = start;
    for (; at < end && *at != '\n'; at++) {
        /* Each level of nesting doubles the backslashes that belong to the value. */
        if (*at == closing && backslashes % (2 * escapes + 2) == escapes) {
            bool is_doubled = at + 1 < end && at[1] == closing;
            if (!is_doubled)
                return (struct slice){start, at - escapes};
            at++;
        }
        backslashes = *at == '\\' ? backslashes + 1 : 0;
    }
    return (struct slice){start, at};
}

static bool is_connection_string(struct slice text)
{
    const char *at = text.start, *limit = look_limit(at, text.end, LONGEST_KEY);
    while (at < limit && is_name_character(*at))
        at++;
    return starts_with(at, text.end, "=") || starts_with(at, text.end, " Source=") ||
           starts_with(at, text.end, " ID=");
}

/* A password in a connection string, or in a quoted option, may hold spaces. Returns the end of
 * the value whose first word ends at `from`. */
static const char *end_with_spaces(const struct assignment *found, const char *from)
{
    const char *end = found->text.end, *limit = look_limit(from, end, LOOKAHEAD);
    bool in_list = found->before == ';' || found->name.start == found->text.start;
    bool in_quotes = is_quote(found->before) && *found->name.start == '-';
    if (found->kind != SECRET_PASSWORD || !(in_list || in_quotes))
        return from;
    for (const char *at = from; at < limit && *at != '\n'; at++) {
        if (in_quotes && *at == found->before)
            return at;
        if (in_list && *at == ';') {
            const char *next = skip_all(at + 1, end, ' ');
            return next == end || is_quote(*next) || starts_pair(next, end) ? at : from;
        }
        if (in_list && (*at == '=' || is_quote(*at)))
            return from;
        if (is_cut_at(at, end))
            return from;
        if (is_cut_at(at + 1, end) && found->before == ';' && is_connection_string(found->text))
            return at + 1;
    }
    return from;
}

static bool is_one_of(struct slice word, const char *const *list)
{
    for (; *list; list++)
        if (is_word(word, *list))
            return true;
    return false;
}

/* The start of a value: enough to judge it by, without reading all of a long one. */
static struct slice first_word(const char *start, const char *end)
{
    return bare_value(start, look_limit(start, end, LOOKAHEAD));
}

/* The credentials after a scheme such as Bearer, or an empty slice if there is no such pair. */
static struct slice after_scheme(const char *start, const char *end)
{
    static const char *const simple[] = {"Bearer", "Basic",     "Negotiate", "NTLM", "Token",
                                         "ApiKey", "SharedKey", "Bot",       "DPoP", NULL};
    static const char *const with_lists[] = {"Digest", "OAuth", "AWS4-HMAC-SHA256", NULL};
    struct slice scheme = first_word(start, end);
    if (!starts_with(scheme.end, end, " "))
        return (struct slice){0};
    const char *at = skip_all(scheme.end, end, ' ');
    if (is_one_of(scheme, with_lists)) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        return (struct slice){at, line_end ? line_end : end};
    }
    if (is_one_of(scheme, simple) ||
        (is_plain_word(scheme) && looks_generated(first_word(at, end))))
        return bare_value(at, end);
    return (struct slice){0};
}

static struct slice cookie_list(const char *start, const char *end)
{
    struct slice list = bare_value(start, end);
    while (list.end < end && *list.end == ';') {
        const char *next = skip_all(list.end + 1, end, ' ');
        if (next == end || !(*next == '.' ? starts_pair(next + 1, end) : starts_pair(next, end)))
            break;
        list.end = bare_value(next, end).end;
    }
    return list;
}

/* In "Shop.ResetPassword: failed", the name is a method's or a log category's. */
static bool is_qualified(struct slice name)
{
    return memchr(name.start, '.', slice_length(name));
}

static bool is_in_sentence(const struct assignment *found)
{
    return found->separator == SEPARATOR_SPACE ||
           (found->separator == SEPARATOR_COLON && !is_quote(found->before));
}

static bool names_working_folder(const struct assignment *found)
{
    return *found->value == '/' && found->before != ';' &&
           (is_word(found->name, "PWD") || is_word(found->name, "OLDPWD"));
}

/* Whether an unquoted value that begins with `word` is a secret, rather than the next word of a
 * sentence, a placeholder or a path. */
static bool is_secret_word(const struct assignment *found, struct slice word)
{
    static const char *const literals[] = {"null", "(null", "<null>", "true", "false", NULL};
    static const char *const prose[] = {"a",    "an",    "and",     "cannot", "for",    "is",
                                        "must", "needs", "no",      "not",    "option", "or",
                                        "the",  "to",    "invalid", "user",   "was",    NULL};
    if (!slice_length(word) || is_one_of(word, literals) ||
        starts_with(word.start, word.end, "-----BEGIN"))
        return false;
    bool is_prose = starts_with(word.end, found->text.end, " ") && is_one_of(word, prose);
    switch (found->separator) {
    case SEPARATOR_EQUALS:
        return !names_working_folder(found);
    case SEPARATOR_SPACED_EQUALS:
        return !is_prose && !is_sql_parameter(word);
    case SEPARATOR_OPTION:
        return !is_prose && !starts_with(word.start, word.end, "--");
    case SEPARATOR_COLON:
        if (found->kind == SECRET_PASSWORD && !is_qualified(found->name))
            return !is_prose;
        if (found->kind == SECRET_COOKIE)
            return memchr(word.start, '=', slice_length(word));
        return looks_generated(word);
    case SEPARATOR_SPACE:
        return slice_length(word) >= SHORTEST_IN_SENTENCE && looks_generated(word) &&
               !memchr(word.start, '.', slice_length(word));
    default:
        return true;
    }
}

/* C# writes List<Token> and <Password>k__BackingField, so an element must end, or be cut short
 * among others. */
static struct slice element_text(const struct assignment *found)
{
    const char *start = found->value, *end = found->text.end;
    const char *tag = memchr(start, '<', (size_t)(end - start));
    if (tag)
        return starts_with(tag, end, "</") ? (struct slice){start, tag} : (struct slice){0};
    bool follows_tag = found->name.start - found->text.start >= 2 && found->name.start[-2] == '>';
    return follows_tag ? (struct slice){start, end} : (struct slice){0};
}

static struct slice quoted_secret(const struct assignment *found, const char *inside)
{
    const char *end = found->text.end;
    /* Parsers say "unexpected token: '}'". */
    bool may_be_syntax = found->kind != SECRET_PASSWORD && is_in_sentence(found) &&
                         (found->separator == SEPARATOR_SPACE || is_word(found->name, "token"));
    if (may_be_syntax && !looks_generated(first_word(inside, end)))
        return (struct slice){0};
    return enclosed_value(found->value, inside, end);
}

/* ODBC quotes with braces, but a password may also merely begin with one. */
static struct slice bracketed_secret(const char *bracket, const char *end)
{
    struct slice inside = enclosed_value(bracket, bracket + 1, end);
    if (end - inside.end > 1 && ascii_is_alphanumeric(inside.end[1]))
        return (struct slice){bracket, bare_value(inside.end, end).end};
    return inside;
}

/* The secret that an assignment announces, or an empty slice. */
static struct slice secret_of(const struct assignment *found)
{
    const char *value = found->value, *end = found->text.end;
    if (found->separator == SEPARATOR_TAG)
        return element_text(found);
    const char *inside = skip_quote(value, end);
    if (inside > value)
        return quoted_secret(found, inside);
    if (!is_in_sentence(found) && (*value == '{' || *value == '['))
        return bracketed_secret(value, end);
    bool is_header = found->kind == SECRET_AUTHORIZATION && !is_qualified(found->name);
    if (is_header || (found->separator != SEPARATOR_SPACE && starts_with(value, end, "Bearer "))) {
        struct slice credentials = after_scheme(value, end);
        if (credentials.start)
            return credentials;
    }
    if (!is_secret_word(found, first_word(value, end)))
        return (struct slice){0};
    if (found->kind == SECRET_COOKIE)
        return cookie_list(value, end);
    struct slice secret = bare_value(value, end);
    if (found->separator == SEPARATOR_EQUALS)
        secret.end = end_with_spaces(found, secret.end);
    return secret;
}

/* Reads what stands between a name and its value. It takes any space for a separator. */
static enum separator read_separator(const char *at, const char *end, const char **value)
{
    const char *name_end = at;
    if (*at == '>' || starts_with(at, end, "%3D") || starts_with(at, end, "%3d")) {
        *value = at + (*at == '>' ? 1 : 3);
        return *at == '>' ? SEPARATOR_TAG : SEPARATOR_EQUALS;
    }
    at = skip_quote(at, end);
    if (at < end && *at == ']')
        at++;
    const char *sign = skip_all(at, end, ' ');
    if (at > name_end && starts_with(sign, end, "value=")) /* <add key="Password" value="x"/> */
        sign += strlen("value");
    if (sign == end || starts_with(sign, end, "::") || starts_with(sign, end, "://") ||
        starts_with(sign, end, "== "))
        return SEPARATOR_NONE;
    if (*sign == '=' && sign == at) {
        *value = sign + 1;
        return SEPARATOR_EQUALS;
    }
    if (*sign == '=' || *sign == ':') {
        *value = skip_all(sign + (starts_with(sign, end, "=>") ? 2 : 1), end, ' ');
        return *sign == '=' ? SEPARATOR_SPACED_EQUALS : SEPARATOR_COLON;
    }
    *value = sign;
    return at == name_end && sign > at ? SEPARATOR_SPACE : SEPARATOR_NONE;
}

static bool is_noun(struct slice word)
{
    return is_word(word, "password") || is_word(word, "passphrase") || is_word(word, "secret") ||
           is_word(word, "token") || is_word(word, "key");
}

/* After a space, only an option or a noun announces a value: not the type of a parameter. */
static enum separator judge_space(const struct assignment *found)
{
    if (*found->name.start == '-' &&
        secret_follows_option(found->name.start, slice_length(found->name)))
        return SEPARATOR_OPTION;
    bool is_quoted = skip_quote(found->value, found->text.end) > found->value;
    bool is_type = ascii_is_upper(*found->name.start) && !is_quoted;
    return is_noun(found->name) && !is_type ? SEPARATOR_SPACE : SEPARATOR_NONE;
}

/* The secret that the name which ends with `word` announces, or an empty slice. */
static struct slice secret_after_name(struct slice text, struct slice word)
{
    struct assignment found = {.text = text, .name = word};
    found.separator = read_separator(word.end, text.end, &found.value);
    if (!found.separator || found.value == text.end)
        return (struct slice){0};
    found.kind = secret_kind_of_name(text.start, (size_t)(word.end - text.start));
    if (!found.kind)
        return (struct slice){0};
    while (found.name.start > text.start && is_name_character(found.name.start[-1]) &&
           slice_length(found.name) < LOOKAHEAD)
        found.name.start--;
    if (found.name.start > text.start)
        found.before = found.name.start[-1];

    bool is_host = found.before == '/' && *word.end == ':' && ascii_is_digit(word.end[1]);
    if (is_host)
        return (struct slice){0};
    if (found.separator == SEPARATOR_SPACE)
        found.separator = judge_space(&found);
    if (!found.separator || (found.separator == SEPARATOR_TAG && found.before != '<'))
        return (struct slice){0};
    if (found.kind == SECRET_IN_QUERY) {
        bool in_query =
            (found.before == '?' || found.before == '&') && found.separator == SEPARATOR_EQUALS;
        if (!in_query || slice_length(first_word(found.value, text.end)) < SHORTEST_QUERY_SECRET)
            return (struct slice){0};
    }
    return secret_of(&found);
}

/* Most words are followed by a space and another word, and only a few of those can announce a
 * secret. This spares the rest a look at their name. */
static bool may_be_name(struct slice text, struct slice word)
{
    char next = *word.end;
    if (next != ' ')
        return next == '=' || next == ':' || next == '>' || next == '%' || next == ']' ||
               next == '\\' || is_quote(next);
    if (word.end + 1 == text.end)
        return false;
    char first = word.end[1];
    bool may_be_option = word.start > text.start && is_name_character(word.start[-1]);
    return may_be_option || first == '=' || first == ':' || first == ' ' || is_noun(word);
}

/* An escape such as %20 or \n separates words, though it ends with a letter or a digit. */
static size_t gap_length(const char *at, const char *end)
{
    if (*at == '%' && end - at >= 3 && ascii_is_digit(at[1]) && ascii_is_alphanumeric(at[2]))
        return 3;
    return *at == '\\' && end - at >= 2 && (at[1] == 'n' || at[1] == 't') ? 2 : 1;
}

void secret_scan(const char *origin, const char *start, const char *end, struct secret_span **spans)
{
    const struct slice text = {start, end};
    for (const char *at = start; at < end;) {
        if (!ascii_is_alphanumeric(*at)) {
            at += gap_length(at, end);
            continue;
        }
        struct slice word = {at, at + 1};
        while (word.end < end && ascii_is_alphanumeric(*word.end))
            word.end++;
        struct slice secret = secret_by_shape(word, end);
        if (!slice_length(secret) && word.end < end && may_be_name(text, word))
            secret = secret_after_name(text, word);
        at = word.end;
        if (slice_length(secret)) {
            struct secret_span span = {(size_t)(secret.start - origin),
                                       (size_t)(secret.end - origin), false};
            arrput(*spans, span);
            at = secret.end;
        }
    }
}
