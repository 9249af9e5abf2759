/* Threads that wait for a CPU, because of a quota or of other processes. A process whose own
 * threads crowd one another out is short of CPUs too, but its hot methods are the better verdict.
 */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "findings/detectors.h"

enum { THROTTLED_PERCENT = 20, FEWEST_PERIODS = 2, OTHERS_PERCENT = 60 };

/* The kernel accounts for throttling only at the end of a period, which is normally 100 ms. */
#define THROTTLING_SHOWS_WITHIN (250 * MILLISECOND)

/* The quota may be shared, so the process's own threads must have waited too. */
static bool is_throttled(const struct totals *totals)
{
    return is_share_at_least(totals->cpus.throttled_ns, totals->cpus.watched_ns,
                             THROTTLED_PERCENT) &&
           is_share_at_least(totals->queued_ns, totals->time_ns, THROTTLED_PERCENT / 2);
}

static bool mostly_queues(const struct totals *totals)
{
    return totals->queued_ns >= 2 * totals->cpu_ns &&
           is_share_at_least(totals->queued_ns, totals->time_ns, 50);
}

/* The share of the process's CPUs that went to others, in percent. */
static double others_share(const struct totals *totals)
{
    const struct cpu_totals *cpus = &totals->cpus;
    if (!cpus->capacity_ns)
        return 0;
    double count = (double)cpus->capacity_ns / (double)cpus->watched_ns;
    double own = 100 * (double)totals->cpu_ns / (double)totals->time_ns / count;
    return percent_of(cpus->busy_ns, cpus->capacity_ns) - own;
}

static bool qualifies(const struct totals *window)
{
    return (is_throttled(window) && window->cpus.throttled_periods >= FEWEST_PERIODS) ||
           (mostly_queues(window) && others_share(window) >= OTHERS_PERCENT);
}

/* A stretch with breaks may lie under the threshold of its windows. */
static bool was_throttled(const struct totals *total)
{
    return is_share_at_least(total->cpus.throttled_ns, total->cpus.watched_ns,
                             THROTTLED_PERCENT / 4);
}

/* Any host is busy for a moment now and then. */
static bool is_proven(const struct detector_state *state)
{
    struct totals total = stretch_total(&state->starved);
    uint64_t windows = state->is_hurried ? 2 : 4;
    return state->starved.holds &&
           (was_throttled(&total) ||
            (total.time_ns >= windows * state->window_ns && qualifies(&total)));
}

static bool any_sample(const struct cpu_sample *sample)
{
    (void)sample;
    return true;
}

static void describe_quota(const struct view *view, const struct detector_state *state,
                           const struct totals *total, struct verdict *verdict)
{
    const struct view_cpus *cpus = &view->cpus;
    text_append(
        &verdict->summary,
        "Threads wait for a CPU: a quota of %.3g CPUs throttled the process %.0f%% of the time.",
        (double)cpus->quota_ns / (double)MAX(cpus->period_ns, 1),
        percent_of(total->cpus.throttled_ns, total->cpus.watched_ns));
    text_append(&verdict->evidence,
                "its cgroup may use %s of CPU time in each %s, and ran out in %" PRIu64
                " periods\n",
                duration_format(cpus->quota_ns).text, duration_format(cpus->period_ns).text,
                total->cpus.throttled_periods);
    AUTO(hot_place_deinit)
    struct hot_place hottest =
        profile_hottest(&state->profile, view->tables, verdict->start, any_sample);
    uint64_t sampled = 0;
    ARRAY_EACH (sample, state->profile.samples)
        sampled += sample->time > verdict->start ? sample->cpu_ns : 0;
    if (hottest.samples < FEWEST_STACKS || !is_share_at_least(hottest.cpu_ns, sampled, 50))
        return;
    text_append(&verdict->evidence, "most of what it got went to ");
    append_place(&verdict->evidence, view->tables, hottest.frame);
    text_append(&verdict->evidence, "\n");
    text_append(&verdict->method, "%s", tables_frame_name(view->tables, hottest.frame));
}

static void add_starved_verdict(const struct view *view, const struct detector_state *state,
                                struct verdict **verdicts)
{
    struct totals total = stretch_total(&state->starved);
    struct verdict verdict = verdict_over(FINDING_CPU_STARVED, &state->starved);
    verdict.is_of_quota = was_throttled(&total);
    if (verdict.is_of_quota)
        describe_quota(view, state, &total, &verdict);
    else
        text_append(&verdict.summary,
                    "Threads wait for a CPU: the host is busy, and other processes took %.0f%% of "
                    "the CPUs that this one may use.",
                    MAX(others_share(&total), 0));
    text_append(&verdict.evidence, "in %s, its threads ran for %s and waited for a CPU for %s\n",
                duration_format(total.time_ns).text, duration_format(total.cpu_ns).text,
                duration_format(total.queued_ns).text);
    ARRAY_EACH (thread, view->threads)
        if (thread->activity.is_hot)
            arrput(verdict.threads, (uint32_t)thread->tid);
    arrput(*verdicts, verdict);
}

static bool has_running_thread(const struct view *view)
{
    ARRAY_EACH (thread, view->threads)
        if (!thread->is_blocked)
            return true;
    return false;
}

void detect_cpu_starvation(struct view *view, struct detector_state *state,
                           struct verdict **verdicts)
{
    struct stretch *stretch = &state->starved;
    struct totals window = stretch_window(stretch, &state->profile.totals);
    if (window.time_ns >= state->window_ns) {
        stretch_close_window(stretch, &state->profile.totals, qualifies(&window));
        window = (struct totals){0};
    }
    if (is_proven(state)) {
        add_starved_verdict(view, state, verdicts);
        return;
    }
    bool is_too_soon = view->cpus.was_ever_throttled && !stretch->has_closed_window &&
                       window.time_ns < THROTTLING_SHOWS_WITHIN &&
                       (window.cpu_ns || has_running_thread(view));
    bool is_of_quota = is_too_soon || is_throttled(&window);
    if (is_of_quota || stretch->holds || mostly_queues(&window))
        arrput(*verdicts,
               ((struct verdict){
                   .kind = FINDING_CPU_STARVED, .is_tentative = true, .is_of_quota = is_of_quota}));
}
