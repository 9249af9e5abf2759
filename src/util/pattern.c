/* PCRE2 does the matching. It backtracks, which is fast on nearly every text, but can take
 * exponential time. A match that reaches its limits is therefore repeated with PCRE2's DFA
 * algorithm, whose time grows only in proportion to the length of the text. So reaching a limit
 * never hides a match. */
#include "util/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/alloc.h"
#include "util/pattern_syntax.h"

/* The steps count anew at each place where a match may start. */
enum { MOST_STEPS = 1000, MOST_HEAP_KB = 512, DFA_WORKSPACE_SIZE = 32 << 10 };

struct pattern {
    pcre2_code *backtracking, *one_pass;
    pcre2_match_context *limits;
};

static pcre2_code *compile(const char *text, enum pattern_use use, struct error *err)
{
    AUTO(array_release) char *translated = pattern_translate(text, use, err);
    if (!translated)
        return NULL;
    int status;
    PCRE2_SIZE offset;
    uint32_t options = PCRE2_CASELESS | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY;
    if (use == PATTERN_ONE_PASS)
        options |= PCRE2_ANCHORED | PCRE2_NO_AUTO_POSSESS;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)translated, PCRE2_ZERO_TERMINATED, options,
                                     &status, &offset, NULL);
    if (code)
        return code;
    if (status == PCRE2_ERROR_HEAP_FAILED)
        out_of_memory();
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(status, reason, sizeof reason);
    error_set(err, "'%s' is not a regular expression (%s)", text, (const char *)reason);
    return NULL;
}

struct pattern *pattern_compile(const char *text, struct error *err)
{
    struct pattern *pattern = xcalloc(1, sizeof *pattern);
    pattern->limits = pcre2_match_context_create(NULL);
    if (!pattern->limits)
        out_of_memory();
    pcre2_set_match_limit(pattern->limits, MOST_STEPS);
    pcre2_set_heap_limit(pattern->limits, MOST_HEAP_KB);
    pattern->backtracking = compile(text, PATTERN_BACKTRACKING, err);
    pattern->one_pass = pattern->backtracking ? compile(text, PATTERN_ONE_PASS, err) : NULL;
    if (pattern->one_pass)
        return pattern;
    pattern_destroy(pattern);
    return NULL;
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    if (!match)
        out_of_memory();
    PCRE2_SPTR subject = (PCRE2_SPTR)text;
    int result = pcre2_match(pattern->backtracking, subject, PCRE2_ZERO_TERMINATED, 0, 0, match,
                             pattern->limits);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH) {
        AUTO(heap_release) int *workspace = xrealloc(NULL, DFA_WORKSPACE_SIZE * sizeof *workspace);
        result = pcre2_dfa_match(pattern->one_pass, subject, PCRE2_ZERO_TERMINATED, 0,
                                 PCRE2_DFA_SHORTEST, match, NULL, workspace, DFA_WORKSPACE_SIZE);
    }
    pcre2_match_data_free(match);
    return result >= 0;
}

void pattern_destroy(struct pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_code_free(pattern->backtracking);
    pcre2_code_free(pattern->one_pass);
    pcre2_match_context_free(pattern->limits);
    free(pattern);
}
