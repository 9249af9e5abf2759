/* Anyone can send a path, and a GC waits for the match. So this uses PCRE2's DFA algorithm, which
 * does not backtrack, with few states and a limit on time. */
#include "tracing/request_pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdatomic.h>

#include "base/pcre2_without_jit.h"
#include "base/units.h"
#include "platform/platform.h"

#define MOST_TIME (MILLISECOND / 2)

/* A state takes six of the workspace's items. Reading the clock takes a system call, which the
 * first few places where a match may start are spared. */
enum { WORKSPACE_SIZE = 768, UNTIMED_STARTS = 4 };

static pcre2_code *_Atomic pattern;
static atomic_uint users;

struct timer {
    unsigned starts;
    uint64_t deadline; /* by the thread's CPU clock */
};

bool request_pattern_set(const char *translated)
{
    int status;
    PCRE2_SIZE offset;
    pattern =
        pcre2_compile((PCRE2_SPTR)translated, PCRE2_ZERO_TERMINATED,
                      PCRE2_CASELESS | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY, &status, &offset, NULL);
    return pattern;
}

/* A probe may be interrupted for any length of time. Its pattern is then never freed. */
void request_pattern_clear(void)
{
    pcre2_code *old = atomic_exchange(&pattern, NULL);
    if (!users)
        pcre2_code_free(old);
}

static int check_time(pcre2_callout_block *place, void *context)
{
    (void)place;
    struct timer *timer = context;
    if (++timer->starts <= UNTIMED_STARTS)
        return 0;
    uint64_t now = platform_thread_cpu_ns();
    if (!timer->deadline)
        timer->deadline = now + MOST_TIME;
    return now < timer->deadline ? 0 : PCRE2_ERROR_CALLOUT;
}

/* PCRE2's result. */
static int match(const pcre2_code *code, const char *text, uint32_t options)
{
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    int result = PCRE2_ERROR_NOMEMORY;
    if (data && context) {
        int workspace[WORKSPACE_SIZE];
        struct timer timer = {0};
        pcre2_set_callout(context, check_time, &timer);
        result = pcre2_dfa_match(code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, options, data,
                                 context, workspace, WORKSPACE_SIZE);
    }
    pcre2_match_context_free(context);
    pcre2_match_data_free(data);
    return result;
}

enum request_match request_pattern_match(const char *text, bool is_cut)
{
    uint32_t options = PCRE2_DFA_SHORTEST | (is_cut ? PCRE2_NOTEOL : 0);
    users++;
    const pcre2_code *code = pattern;
    int result = code ? match(code, text, options) : PCRE2_ERROR_NOMATCH;
    users--;
    if (result >= 0)
        return REQUEST_MATCHES;
    return result == PCRE2_ERROR_NOMATCH && !is_cut ? REQUEST_DIFFERS : REQUEST_UNDECIDED;
}
