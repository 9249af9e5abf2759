/*   any     = all { "||" all }
 *   all     = operand { "&&" operand }
 *   operand = { "!" } ( "(" any ")" | "true" | "false" | FIELD ( "==" | "!=" ) VALUE )
 */
#include "filter/filter.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "filter/filter_tree.h"

#define BLANKS " \t\r\n"
#define WORD_ENDS BLANKS "()&|!=\""

struct parser {
    const char *text, *at;
    struct filter *filter;
    char *value_end;
    unsigned depth;
    struct error *err;
};

static bool starts_letter(char byte)
{
    return (byte & 0xc0) != 0x80;
}

/* Shows the text around `at`, with a caret below it. */
static struct filter_node *fail(struct parser *parser, const char *at, const char *problem)
{
    enum { AROUND = 60 };
    const char *from = at - parser->text > AROUND ? at - AROUND : parser->text;
    while (from < at && !starts_letter(*from))
        from++;
    size_t length = (size_t)(at - from) + strnlen(at, AROUND);
    while (from + length > at && !starts_letter(from[length]))
        length--;
    char shown[2 * AROUND + 1] = {0};
    for (size_t i = 0; i < length; i++)
        shown[i] = (unsigned char)from[i] < ' ' || from[i] == 0x7f ? ' ' : from[i];
    const char *before = from > parser->text ? "..." : "";
    int column = 1, indent = (int)strlen(before);
    for (const char *byte = parser->text; byte < at; byte++) {
        column += starts_letter(*byte);
        indent += byte >= from && starts_letter(*byte);
    }
    error_set(parser->err, "the filter has an error at column %d: %s\n  %s%s%s\n  %*s^", column,
              problem, before, shown, from[length] ? "..." : "", indent, "");
    return NULL;
}

static bool take(struct parser *parser, const char *sign)
{
    parser->at += strspn(parser->at, BLANKS);
    bool found = strncmp(parser->at, sign, strlen(sign)) == 0;
    parser->at += found ? strlen(sign) : 0;
    return found;
}

static bool take_word(struct parser *parser, const char *word)
{
    size_t length = strcspn(parser->at, WORD_ENDS);
    bool found = length == strlen(word) && strncasecmp(parser->at, word, length) == 0;
    parser->at += found ? length : 0;
    return found;
}

static struct filter_node *add_node(struct parser *parser, enum filter_node_kind kind)
{
    struct filter_node *node = &parser->filter->nodes[parser->filter->count++];
    node->kind = kind;
    return node;
}

static struct filter_node *parse_value(struct parser *parser, struct filter_node *node)
{
    bool quoted = take(parser, "\"");
    const char *start = parser->at, *ends = quoted ? "\"" : WORD_ENDS;
    node->value.text = parser->value_end;
    for (; !strchr(ends, *parser->at); parser->at++) {
        if (node->value.is_prefix)
            return fail(parser, parser->at - 1, "a * can only end a value");
        if (quoted && parser->at[0] == '\\' && (parser->at[1] == '"' || parser->at[1] == '\\'))
            parser->at++;
        node->value.is_prefix = *parser->at == '*';
        if (!node->value.is_prefix)
            *parser->value_end++ = *parser->at;
    }
    node->value.length = (size_t)(parser->value_end - node->value.text);
    if (quoted && !take(parser, "\""))
        return fail(parser, start - 1, "this quote is never closed");
    if (parser->at == start)
        return fail(parser, start, "expected a name, such as Shop.dll, Cart or get_*");
    if (*start == '\'' && !quoted)
        return fail(parser, start, "a value is bare, or in double quotes");
    return node;
}

static struct filter_node *parse_comparison(struct parser *parser)
{
    enum filter_field field = 0;
    while (field < FILTER_FIELDS && !take_word(parser, filter_field_name(field)))
        field++;
    if (field == FILTER_FIELDS)
        return fail(parser, parser->at,
                    "expected Module, Namespace, Class or Function, as in Class == Cart");
    struct filter_node *node = add_node(parser, FILTER_COMPARE);
    node->field = field;
    node->negated = take(parser, "!=");
    if (!node->negated && !take(parser, "=="))
        return fail(parser, parser->at, "expected == or !=");
    return parse_value(parser, node);
}

static struct filter_node *parse_list(struct parser *parser, enum filter_node_kind kind);

static struct filter_node *parse_group(struct parser *parser)
{
    const char *opening = parser->at - 1;
    if (++parser->depth > FILTER_DEEPEST)
        return fail(parser, opening, "parentheses nest at most 64 deep");
    struct filter_node *node = parse_list(parser, FILTER_ANY);
    parser->depth--;
    if (!node || take(parser, ")"))
        return node;
    return *parser->at ? fail(parser, parser->at, "expected &&, || or )")
                       : fail(parser, opening, "this ( is never closed");
}

static struct filter_node *parse_operand(struct parser *parser)
{
    bool negated = false;
    while (take(parser, "!"))
        negated = !negated;
    struct filter_node *node;
    if (take(parser, "(")) {
        node = parse_group(parser);
    } else if (take_word(parser, "true")) {
        node = add_node(parser, FILTER_TRUE);
    } else if (take_word(parser, "false")) {
        node = add_node(parser, FILTER_TRUE);
        negated = !negated;
    } else {
        node = parse_comparison(parser);
    }
    if (node)
        node->negated ^= negated;
    return node;
}

static struct filter_node *parse_list(struct parser *parser, enum filter_node_kind kind)
{
    struct filter_node *first = NULL, **last = &first;
    do {
        *last = kind == FILTER_ANY ? parse_list(parser, FILTER_ALL) : parse_operand(parser);
        if (!*last)
            return NULL;
        last = &(*last)->next;
    } while (take(parser, kind == FILTER_ANY ? "||" : "&&"));
    if (!first->next)
        return first;
    struct filter_node *list = add_node(parser, kind);
    list->first = first;
    return list;
}

struct filter *filter_parse(const char *text, struct error *err)
{
    size_t length = strlen(text);
    if (length > FILTER_LONGEST) {
        error_set(err, "the filter has %zu bytes, and may have %d; a trailing * covers many names",
                  length, FILTER_LONGEST);
        return NULL;
    }
    /* Each && and || brings one more operand, and at most one list. */
    size_t most_nodes = 1;
    for (size_t i = 0; i < length; i++)
        most_nodes += text[i] == '&' || text[i] == '|';
    struct filter *filter =
        calloc(1, sizeof *filter + most_nodes * sizeof(struct filter_node) + length + 1);
    if (!filter) {
        error_set(err, "there is no memory for the filter");
        return NULL;
    }
    filter->values = (char *)(filter->nodes + most_nodes);
    struct parser parser = {
        .text = text, .at = text, .filter = filter, .value_end = filter->values, .err = err};
    filter->root = parse_list(&parser, FILTER_ANY);
    if (filter->root && *parser.at)
        filter->root =
            fail(&parser, parser.at, *parser.at == ')' ? "this ) has no (" : "expected && or ||");
    if (!filter->root)
        filter_release(&filter);
    return filter;
}

void filter_release(struct filter **filter)
{
    free(*filter);
    *filter = NULL;
}

enum truth { NO = -1, MAYBE, YES };

static enum truth evaluate(const struct filter_node *node, const struct filter_subject *subject,
                           bool only_module_known)
{
    enum truth truth = node->kind == FILTER_ANY ? NO : YES;
    if (node->kind == FILTER_COMPARE && only_module_known && node->field != FILTER_MODULE)
        truth = MAYBE;
    else if (node->kind == FILTER_COMPARE)
        truth = filter_value_fits(&node->value, node->field, subject) ? YES : NO;
    enum truth decisive = node->kind == FILTER_ANY ? YES : NO;
    for (const struct filter_node *operand = node->first; operand && truth != decisive;
         operand = operand->next) {
        enum truth part = evaluate(operand, subject, only_module_known);
        if (part == decisive || part == MAYBE)
            truth = part;
    }
    return node->negated ? -truth : truth;
}

bool filter_matches(const struct filter *filter, const struct filter_subject *subject)
{
    return evaluate(filter->root, subject, false) == YES;
}

bool filter_may_match_module(const struct filter *filter, const char *module)
{
    return evaluate(filter->root, &(struct filter_subject){.module = module}, true) != NO;
}
