/* PCRE2 does the matching. It backtracks, which
 * is fast on nearly every text, but can take exponential time. A match that reaches its limits is
 * therefore repeated with PCRE2's DFA algorithm, whose time grows in proportion to the length of
 * the text, but with the square of the pattern's size. Only if that runs out of time too is the
 * match given up.
 *
 * Both algorithms call check_time at each place where a match may start. Time is CPU time, so that
 * a crowded machine changes no answer. */
#include "util/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <inttypes.h>
#include <pcre2.h>
#include <time.h>

#include "base/alloc.h"
#include "base/pcre2_without_jit.h"
#include "base/units.h"
#include "util/pattern_syntax.h"
#include "util/warn.h"

/* Steps count anew at each place where a match may start, and one step may scan the whole text. */
enum { MOST_STEPS = 1000, FEWEST_STEPS = 16, MOST_SCANNED = 2 << 20 };

/* The limit on steps alone keeps backtracking brief in a text of this length. */
enum { SHORT_TEXT = 200 };

enum { MOST_HEAP_KB = 512, DFA_WORKSPACE_SIZE = 32 << 10 };

#define BACKTRACKING_TIME (2 * MILLISECOND)

/* A slow text seldom comes alone. So matches spend from an account, which holds at most MOST_CREDIT
 * and earns a tenth of the time that passes. When it is empty, each algorithm still gets
 * LEAST_TIME. */
#define MOST_CREDIT (50 * MILLISECOND)
#define LEAST_TIME (200 * MICROSECOND)
enum { TIME_PER_CREDIT = 10 };

/* Reading the CPU clock takes a system call, so that is done only this often. */
#define CHECK_EVERY (100 * MICROSECOND)

struct pattern {
    char *text;
    pcre2_code *backtracking, *one_pass;
    pcre2_match_context *limits;
    pcre2_match_data *match;
    uint64_t given_up, next_warning;
    uint64_t debt_ns, repaid_at; /* what the account lacks, and when by the wall clock */
};

struct timer {
    uint64_t allowed_ns, spent_ns;
    uint64_t checked_at, began_at; /* by the wall clock and the CPU clock; 0 until first read */
};

static uint64_t wall_time(void)
{
    struct timespec wall;
    timespec_get(&wall, TIME_UTC);
    return (uint64_t)wall.tv_sec * SECOND + (uint64_t)wall.tv_nsec;
}

static int check_time(pcre2_callout_block *place, void *context)
{
    (void)place;
    struct timer *timer = context;
    uint64_t now = wall_time();
    if (!timer->checked_at)
        timer->checked_at = now;
    if (now - timer->checked_at < CHECK_EVERY)
        return 0;
    timer->checked_at = now;
    uint64_t used = (uint64_t)clock() * (SECOND / CLOCKS_PER_SEC);
    if (!timer->began_at)
        timer->began_at = used;
    timer->spent_ns = used - timer->began_at;
    return timer->spent_ns < timer->allowed_ns ? 0 : PCRE2_ERROR_CALLOUT;
}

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
    pattern->text = xstrdup(text);
    pattern->next_warning = 1;
    pattern->limits = pcre2_match_context_create(NULL);
    pattern->match = pcre2_match_data_create(1, NULL);
    if (!pattern->limits || !pattern->match)
        out_of_memory();
    pcre2_set_heap_limit(pattern->limits, MOST_HEAP_KB);
    pattern->backtracking = compile(text, PATTERN_BACKTRACKING, err);
    pattern->one_pass = pattern->backtracking ? compile(text, PATTERN_ONE_PASS, err) : NULL;
    if (!pattern->one_pass) {
        pattern_destroy(pattern);
        return NULL;
    }
    return pattern;
}

static uint64_t time_allowed(struct pattern *pattern)
{
    if (pattern->debt_ns) {
        uint64_t now = wall_time();
        pattern->debt_ns -= MIN(pattern->debt_ns, (now - pattern->repaid_at) / TIME_PER_CREDIT);
        pattern->repaid_at = now;
    }
    return MAX(MOST_CREDIT - pattern->debt_ns, LEAST_TIME);
}

static void charge(struct pattern *pattern, const struct timer *timer)
{
    if (!timer->spent_ns)
        return;
    pattern->debt_ns = MIN(pattern->debt_ns + timer->spent_ns, MOST_CREDIT);
    pattern->repaid_at = timer->checked_at;
}

/* These two give PCRE2's result. */

static int backtrack(struct pattern *pattern, const char *text, size_t length)
{
    struct timer timer = {.allowed_ns = time_allowed(pattern)};
    timer.allowed_ns = MIN(timer.allowed_ns, BACKTRACKING_TIME);
    size_t steps = MAX(MOST_SCANNED / (length + 1), FEWEST_STEPS);
    pcre2_set_match_limit(pattern->limits, (uint32_t)MIN(steps, MOST_STEPS));
    pcre2_set_callout(pattern->limits, length > SHORT_TEXT ? check_time : NULL, &timer);
    int result = pcre2_match(pattern->backtracking, (PCRE2_SPTR)text, length, 0, 0, pattern->match,
                             pattern->limits);
    charge(pattern, &timer);
    return result;
}

static int pass_once(struct pattern *pattern, const char *text, size_t length)
{
    struct timer timer = {.allowed_ns = time_allowed(pattern)};
    pcre2_set_callout(pattern->limits, check_time, &timer);
    AUTO(heap_release) int *workspace = xrealloc(NULL, DFA_WORKSPACE_SIZE * sizeof *workspace);
    int result = pcre2_dfa_match(pattern->one_pass, (PCRE2_SPTR)text, length, 0, PCRE2_DFA_SHORTEST,
                                 pattern->match, pattern->limits, workspace, DFA_WORKSPACE_SIZE);
    charge(pattern, &timer);
    return result;
}

static bool is_answer(int result)
{
    return result >= 0 || result == PCRE2_ERROR_NOMATCH;
}

static void give_up(struct pattern *pattern, size_t length)
{
    if (++pattern->given_up < pattern->next_warning)
        return;
    pattern->next_warning *= 10;
    warn_user("the regular expression '%.100s' took too long on a text of %zu bytes, which counts "
              "as no match (%" PRIu64 " so far); use a simpler one",
              pattern->text, length, pattern->given_up);
}

bool pattern_matches(struct pattern *pattern, const char *text)
{
    size_t length = strlen(text);
    int result = backtrack(pattern, text, length);
    if (!is_answer(result))
        result = pass_once(pattern, text, length);
    if (!is_answer(result))
        give_up(pattern, length);
    return result >= 0;
}

uint64_t pattern_given_up(const struct pattern *pattern)
{
    return pattern->given_up;
}

void pattern_destroy(struct pattern *pattern)
{
    if (!pattern)
        return;
    free(pattern->text);
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->backtracking);
    pcre2_code_free(pattern->one_pass);
    pcre2_match_context_free(pattern->limits);
    free(pattern);
}
