#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "findings/detectors.h"

enum { STORM_RATE = 100, MOST_SITES = 256, MOST_SITES_TOLD = 3, MOST_THREADS = 16 };

void throw_sites_release(struct throw_site **sites)
{
    ARRAY_EACH (site, *sites)
        arrfree(site->threads);
    arrfree(*sites);
}

static void count_throw(struct throw_site **sites, const struct tables *tables,
                        const struct view_throw *throw)
{
    uint32_t place = telling_frame(tables, throw->stack);
    size_t at = 0, count = arrlenu(*sites);
    while (at < count && ((*sites)[at].type != throw->type || (*sites)[at].place != place))
        at++;
    if (at == MOST_SITES)
        return;
    if (at == count)
        arrput(*sites, ((struct throw_site){.type = throw->type, .place = place}));
    struct throw_site *site = &(*sites)[at];
    site->count++;
    if (arrlenu(site->threads) < MOST_THREADS && !has_thread(site->threads, throw->tid))
        arrput(site->threads, throw->tid);
}

static int by_count(const void *left, const void *right)
{
    return ORDER(((const struct throw_site *)right)->count,
                 ((const struct throw_site *)left)->count);
}

static void append_site(char **text, const struct tables *tables, const struct throw_site *site)
{
    append_escaped(text, tables_string(tables, site->type));
    if (!site->place)
        return;
    text_append(text, ", thrown in ");
    append_place(text, tables, site->place);
}

static void add_storm_verdict(const struct view *view, struct detector_state *state,
                              struct verdict **verdicts)
{
    struct totals total = stretch_total(&state->throwing);
    struct verdict verdict = verdict_over(FINDING_EXCEPTION_STORM, &state->throwing);
    ARRAY_SORT(state->throw_sites, by_count);
    const struct throw_site *sites = state->throw_sites;
    text_append(&verdict.summary,
                "About %.0f exceptions a second are thrown, rethrows aside; the commonest is ",
                (double)total.throws * SECOND / (double)total.time_ns);
    append_site(&verdict.summary, view->tables, sites);
    text_append(&verdict.summary, ".");
    uint64_t counted = 0;
    ARRAY_EACH (site, sites)
        counted += site->count;
    for (size_t i = 0; i < MIN(arrlenu(sites), MOST_SITES_TOLD); i++) {
        text_append(&verdict.evidence, "%.0f%% are ", percent_of(sites[i].count, counted));
        append_site(&verdict.evidence, view->tables, &sites[i]);
        text_append(&verdict.evidence, "\n");
    }
    ARRAY_EACH (tid, sites->threads)
        arrput(verdict.threads, *tid);
    if (sites->place)
        text_append(&verdict.method, "%s", tables_frame_name(view->tables, sites->place));
    arrput(*verdicts, verdict);
}

static bool is_storm(const struct totals *totals)
{
    return totals->throws && totals->throws * SECOND >= STORM_RATE * totals->time_ns;
}

void detect_exception_storm(struct view *view, struct detector_state *state,
                            struct verdict **verdicts)
{
    struct stretch *stretch = &state->throwing;
    ARRAY_EACH (throw, view->throws.latest)
        count_throw(&state->throw_sites, view->tables, throw);
    struct totals window = stretch_window(stretch, &state->profile.totals);
    if (window.time_ns >= SECOND) {
        stretch_close_window(stretch, &state->profile.totals, is_storm(&window));
        if (view->time > stretch->last.time_ns + LONGEST_BREAK)
            throw_sites_release(&state->throw_sites);
    }
    if (stretch->holds && state->throw_sites)
        add_storm_verdict(view, state, verdicts);
    else if (is_storm(&window))
        arrput(*verdicts,
               ((struct verdict){.kind = FINDING_EXCEPTION_STORM, .is_tentative = true}));
}
