#include "util/pattern_syntax.h"

#include <ctype.h>

#include "base/text.h"
#include "base/text_add.h"

enum { MOST_PARTS = 1000, DEEPEST = 32 };

/* Where something begins: in the output, and in the count of parts. */
struct place {
    size_t offset, parts;
};

struct translation {
    const char *text, *at;
    char *out;
    size_t parts; /* so far, with repetitions written out */
    struct place groups[DEEPEST];
    size_t depth;
    struct place atom; /* what a repetition would repeat */
    bool has_atom, atom_is_repeated;
    struct error *err;
};

static bool malformed(const struct translation *t, const char *reason)
{
    return error_set(t->err, "'%s' is not a regular expression (%s)", t->text, reason);
}

static bool too_complex(const struct translation *t, const char *excess)
{
    return error_set(t->err, "the regular expression '%.100s' %s; use a simpler one", t->text,
                     excess);
}

static void add_literal(struct translation *t, char character)
{
    text_append(&t->out, ispunct((unsigned char)character) ? "\\%c" : "%c", character);
}

/* Between brackets, a backslash is an ordinary character, except in \d. */
static bool take_bracket_member(struct translation *t)
{
    const char *at = t->at++;
    if (text_starts_with(at, "[:")) {
        size_t length = 2 + strspn(at + 2, "abcdefghijklmnopqrstuvwxyz");
        if (!text_starts_with(at + length, ":]"))
            return malformed(t, "unknown POSIX class name");
        text_add_part(&t->out, at, length + 2);
        t->at = at + length + 2;
    } else if (text_starts_with(at, "[.") || text_starts_with(at, "[=")) {
        if (!at[2] || at[3] != at[1] || at[4] != ']')
            return malformed(t, "unknown collating element");
        add_literal(t, at[2]);
        t->at = at + 5;
    } else if (text_starts_with(at, "\\d")) {
        text_add(&t->out, "0-9");
        t->at++;
    } else if (*at == '-') {
        text_add(&t->out, "-");
    } else {
        add_literal(t, *at);
    }
    return true;
}

static bool take_brackets(struct translation *t)
{
    bool is_negated = *t->at == '^';
    t->at += is_negated;
    text_add(&t->out, is_negated ? "[^" : "[");
    for (const char *first = t->at; *t->at != ']' || t->at == first;) {
        if (!*t->at)
            return malformed(t, "missing closing bracket");
        if (!take_bracket_member(t))
            return false;
    }
    t->at++;
    text_add(&t->out, "]");
    return true;
}

/* Beside \d, GNU's classes and word boundaries are known. Any other character stands for itself. */
static bool take_escape(struct translation *t)
{
    static const char ANCHORS[] = "bB<>`'";
    static const char *const SPELLINGS[] = {"\\b", "\\B", "[[:<:]]", "[[:>:]]", "^", "$"};
    char character = *t->at++;
    if (!character)
        return malformed(t, "it ends with a backslash");
    if (character >= '1' && character <= '9')
        return too_complex(t, "has a back-reference");
    const char *anchor = strchr(ANCHORS, character);
    t->has_atom = !anchor;
    if (anchor)
        text_add(&t->out, SPELLINGS[anchor - ANCHORS]);
    else if (strchr("dsSwW", character))
        text_append(&t->out, "\\%c", character);
    else
        add_literal(t, character);
    return true;
}

static bool take_atom(struct translation *t)
{
    char character = *t->at++;
    t->atom = (struct place){arrlenu(t->out), t->parts++};
    t->has_atom = !strchr("(|^$", character);
    t->atom_is_repeated = false;
    if (character == '[')
        return take_brackets(t);
    if (character == '\\')
        return take_escape(t);
    if (character == '(' && t->depth == DEEPEST)
        return too_complex(t, "nests over 32 deep");
    if (character == '(') {
        t->groups[t->depth++] = t->atom;
        text_add(&t->out, "(?:");
    } else if (character == ')' && t->depth) {
        t->atom = t->groups[--t->depth];
        text_add(&t->out, ")");
    } else if (strchr(".|^$", character)) {
        text_add_part(&t->out, &character, 1);
    } else {
        add_literal(t, character);
    }
    return true;
}

/* A missing number is 0. */
static size_t read_bound(struct translation *t)
{
    size_t bound = 0;
    for (; isdigit((unsigned char)*t->at); t->at++)
        bound = MIN(bound * 10 + (size_t)(*t->at - '0'), MOST_PARTS);
    return bound;
}

/* What follows the '{' of {N}, {N,}, {N,M} or {,M}. */
static bool take_interval(struct translation *t, size_t *copies)
{
    const char *start = t->at;
    size_t least = read_bound(t), most = least;
    bool is_open = false;
    if (*t->at == ',') {
        is_open = *++t->at == '}';
        most = read_bound(t);
    }
    if (t->at == start || *t->at++ != '}')
        return malformed(t, "'{' begins no repetition");
    if (is_open)
        text_append(&t->out, "{%zu,}", least);
    else
        text_append(&t->out, "{%zu,%zu}", least, most);
    *copies = is_open ? least + 1 : MAX(most, 1);
    return true;
}

/* A second repetition repeats the first, where PCRE2 would make that lazy or possessive. */
static bool take_repetition(struct translation *t, enum pattern_use use)
{
    if (!t->has_atom)
        return malformed(t, "there is nothing to repeat");
    if (t->atom_is_repeated || use == PATTERN_ONE_PASS) {
        AUTO(heap_release) char *atom = xstrdup(t->out + t->atom.offset);
        arrsetlen(t->out, t->atom.offset);
        text_append(&t->out, "(?:%s)", atom);
    }
    t->atom_is_repeated = true;
    char sign = *t->at++;
    size_t copies = sign == '+' ? 2 : 1;
    if (sign != '{')
        text_add_part(&t->out, &sign, 1);
    else if (!take_interval(t, &copies))
        return false;
    t->parts = t->atom.parts + (t->parts - t->atom.parts + 1) * copies;
    return true;
}

char *pattern_translate(const char *text, enum pattern_use use, struct error *err)
{
    struct translation t = {.text = text, .at = text, .err = err};
    text_add(&t.out, use == PATTERN_ONE_PASS ? "(?:(?C).)*(?:" : "(?C)(?:");
    bool is_sound = true;
    while (is_sound && *t.at) {
        is_sound = strchr("*+?{", *t.at) ? take_repetition(&t, use) : take_atom(&t);
        if (is_sound && t.parts > MOST_PARTS)
            is_sound = too_complex(&t, "has over 1,000 parts once its repetitions are written out");
    }
    text_add(&t.out, ")");
    if (!is_sound)
        arrfree(t.out);
    return t.out;
}
