#include "secrets/secret_shapes.h"

#include "base/alloc.h"
#include "secrets/secret_names.h"

enum {
    LOOKAHEAD = 64,
    SHORTEST_GENERATED = 8,
    LONGEST_WORD = 24, /* of one letter case */
    SHORTEST_RANDOM_RUN = 16,
    LONGEST_PORT = 5,
};

bool looks_generated(struct slice word)
{
    size_t length = slice_length(word), digits = 0, upper = 0, lower = 0;
    bool is_metadata_token =
        length == strlen("0x06000001") && starts_with(word.start, word.end, "0x");
    if (length < SHORTEST_GENERATED || is_metadata_token)
        return false;
    for (const char *at = word.start; at < word.end; at++) {
        if (*at == '(' || starts_with(at, word.end, "://"))
            return false;
        digits += ascii_is_digit(*at);
        upper += ascii_is_upper(*at);
        lower += ascii_is_lower(*at);
    }
    bool mixes_cases = lower && upper * 3 >= length;
    return digits || mixes_cases || (lower == length && length > LONGEST_WORD);
}

bool is_plain_word(struct slice word)
{
    for (const char *at = word.start; at < word.end; at++)
        if (!ascii_is_letter(*at) && *at != '-')
            return false;
    return slice_length(word);
}

bool is_sql_parameter(struct slice word)
{
    if (starts_with(word.start, word.end, "@__"))
        return true;
    const char *at = word.start;
    if (starts_with(at, word.end, "@p"))
        at += 2;
    else if (starts_with(at, word.end, "$"))
        at++;
    else
        return false;
    while (at < word.end && ascii_is_digit(*at))
        at++;
    return at == word.end;
}

static bool is_token_character(char c)
{
    return ascii_is_alphanumeric(c) || c == '_' || c == '-' || c == '.';
}

/* `extra` has the characters that this kind of token adds to base64url and the dot. */
static const char *token_end(const char *start, const char *end, const char *extra)
{
    const char *at = start;
    while (at < end && (is_token_character(*at) || (*at && strchr(extra, *at))))
        at++;
    while (at > start && at[-1] == '.')
        at--;
    return at;
}

/* Whether a long run of letters and digits that is no word begins soon. */
static bool has_random_run(const char *at, const char *end)
{
    const char *limit = look_limit(at, end, LOOKAHEAD);
    while (at < limit && is_token_character(*at)) {
        struct slice run = {at, at};
        while (run.end < limit && ascii_is_alphanumeric(*run.end))
            run.end++;
        bool is_long = slice_length(run) >= SHORTEST_RANDOM_RUN || is_cut_at(run.end, end);
        if (is_long && looks_generated(run))
            return true;
        at = MAX(run.end, at + 1);
    }
    return false;
}

static bool is_aws_key_id(struct slice word)
{
    for (const char *at = word.start; at < word.end; at++)
        if (ascii_is_lower(*at))
            return false;
    return slice_length(word) == 20 &&
           (starts_with(word.start, word.end, "AKIA") || starts_with(word.start, word.end, "ASIA"));
}

static struct slice prefixed_token(struct slice word, const char *end)
{
    // clang-format off
    static const struct {
        char prefix[12];
        bool is_ambiguous; /* ordinary words and names begin like this too */
    } known[] = {
        {"eyJ", false},  /* a JWT: {" in base64 */
        {"CfDJ8", false}, /* ASP.NET Core's protected cookies and tokens */
        {"ghp_", false}, {"gho_", false}, {"ghu_", false}, {"ghs_", false}, {"ghr_", false},
        {"github_pat_", false}, {"glpat-", false}, {"glsa_", false},
        {"xoxb-", false}, {"xoxp-", false}, {"xoxa-", false}, {"xoxs-", false}, {"xapp-", true},
        {"sk_live_", false}, {"sk_test_", false}, {"rk_live_", false}, {"whsec_", false},
        {"AIza", false}, {"ya29.", false}, {"GOCSPX-", false}, {"AKIA", true},
        {"dckr_pat_", false}, {"dop_v1_", false}, {"shpat_", false}, {"pypi-AgE", false},
        {"sk-ant-", false}, {"sk-proj-", false}, {"sk-", true}, {"npm_", true}, {"hf_", true},
        {"hvs.", true}, {"SG.", true}, {"oy2", true},
    };
    // clang-format on
    if (is_aws_key_id(word))
        return word;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (memcmp(known[i].prefix, word.start, 2) != 0 ||
            !starts_with(word.start, end, known[i].prefix))
            continue;
        const char *tail = word.start + strlen(known[i].prefix);
        struct slice seen = {tail, token_end(tail, look_limit(tail, end, LOOKAHEAD), "")};
        bool has_tail = slice_length(seen) >= SHORTEST_GENERATED ||
                        (slice_length(seen) && is_cut_at(seen.end, end));
        if (known[i].is_ambiguous ? has_random_run(tail, end) : has_tail)
            return (struct slice){word.start, token_end(tail, end, "")};
    }
    return (struct slice){0};
}

/* Given what follows "Bearer " or "Basic ". */
static struct slice credentials(const char *start, const char *end)
{
    static const char extra[] = "+/~%|";
    struct slice seen = {start, token_end(start, look_limit(start, end, LOOKAHEAD), extra)};
    if (!looks_generated(seen))
        return (struct slice){0};
    const char *at = token_end(start, end, extra);
    while (at < end && *at == '=')
        at++;
    return (struct slice){start, at};
}

/* Given what follows "BEGIN ". With no end line, the key runs to the end of the text. */
static struct slice private_key(const char *label, const char *end)
{
    const char *dashes =
        memmem(label, (size_t)(look_limit(label, end, LOOKAHEAD) - label), "-----", 5);
    if (!dashes || !memmem(label, (size_t)(dashes - label), "PRIVATE KEY", strlen("PRIVATE KEY")))
        return (struct slice){0};
    const char *body = dashes + 5, *at = body;
    while (at < end && !starts_with(at, end, "-----END"))
        at++;
    return (struct slice){body, at};
}

static bool is_port(const char *start, const char *end)
{
    const char *at = start;
    while (at < end && at - start < LONGEST_PORT && ascii_is_digit(*at))
        at++;
    return at > start && (at == end || !ascii_is_alphanumeric(*at));
}

/* Given what follows "://". It reads no further than the next URL, so no byte is read twice. */
static struct slice url_password(const char *start, const char *end)
{
    const char *colon = NULL, *last_at_sign = NULL, *at = start;
    bool has_path = false;
    for (; !is_cut_at(at, end) && !is_blank(*at) && *at != '"'; at++) {
        if (*at == '/' || *at == '?' || *at == '#') {
            /* People paste passwords with these into URLs. After a host, they begin the path. */
            if (last_at_sign || !colon || is_port(colon + 1, end) || *start == '[')
                break;
            has_path = true;
        }
        if (starts_with(at, end, "://"))
            break;
        if (*at == ':' && !colon && !last_at_sign)
            colon = at;
        if (*at == '@')
            last_at_sign = at;
    }
    if (last_at_sign && colon)
        return (struct slice){colon + 1, last_at_sign};
    struct slice user = {start, last_at_sign};
    if (last_at_sign && slice_length(user) >= SHORTEST_RANDOM_RUN && looks_generated(user))
        return user;
    bool is_cut_password = colon && !has_path && is_cut_at(at, end) && *start != '[' &&
                           !is_port(colon + 1, end) && !starts_with(colon, end, ":{");
    return is_cut_password ? (struct slice){colon + 1, at} : (struct slice){0};
}

struct slice secret_by_shape(struct slice word, const char *end)
{
    static const char webhook[] = "hooks.slack.com/services/";
    const char *start = word.start;
    if (starts_with(word.end, end, "://"))
        return url_password(word.end + 3, end);
    if (slice_length(word) < 2)
        return (struct slice){0};
    if (starts_with(start, end, "Bearer ") || starts_with(start, end, "bearer ") ||
        starts_with(start, end, "Basic "))
        return credentials(word.end + 1, end);
    if (starts_with(start, end, "Bearer%20"))
        return credentials(word.end + 3, end);
    if (starts_with(start, end, "BEGIN "))
        return private_key(word.end + 1, end);
    if (starts_with(start, end, webhook))
        return (struct slice){start + strlen(webhook), token_end(start, end, "/")};
    /* Most words are too short for a token, and this spares them the list of prefixes. */
    bool goes_on = is_cut_at(word.end, end) || is_token_character(*word.end);
    if (!goes_on && slice_length(word) < SHORTEST_GENERATED)
        return (struct slice){0};
    return prefixed_token(word, end);
}
