/* Every program waits for the JIT at its start, so that is a finding only once it has gone on for
 * long. Code that the program generates itself is another matter: there need be no end to it. */
#include "base/alloc.h"
#include "base/text.h"
#include "findings/detectors.h"

#define LONG_FIRST_USE (5 * SECOND)
#define LONG_EMITTING (300 * MILLISECOND)

enum { HEAVY_PERCENT = 40, EMITTING_PERCENT = 25, LEAST_PERCENT_OF_CORE = 10, MOST_NAMES_TOLD = 3 };

static bool qualifies(const struct totals *totals)
{
    uint64_t preparing = totals->jit_ns + totals->loading_ns;
    return is_share_at_least(preparing, totals->time_ns, LEAST_PERCENT_OF_CORE) &&
           (is_share_at_least(preparing, totals->awaited_ns, HEAVY_PERCENT) ||
            is_share_at_least(totals->emitted_ns, totals->awaited_ns, EMITTING_PERCENT));
}

static bool is_preparing(const struct cpu_sample *sample)
{
    return sample->work.kind == WORK_JIT || sample->work.kind == WORK_LOADING;
}

static bool is_emitting(const struct cpu_sample *sample)
{
    return sample->work.kind == WORK_JIT && !sample->work.is_first_use;
}

static void append_compiled(char **text, const struct tables *tables, const struct profile *profile,
                            bool (*counts)(const struct cpu_sample *))
{
    AUTO(array_release) struct tally *methods = NULL;
    ARRAY_EACH (sample, profile->samples)
        if (sample->work.compiled && !sample->work.is_in_background && counts(sample))
            tally_add(&methods, sample->work.compiled);
    for (size_t i = 0; i < MIN(arrlenu(methods), MOST_NAMES_TOLD); i++) {
        AUTO(heap_release) char *name = work_compiled_name(tables, methods[i].value);
        text_append(text, i ? ", " : "it has lately compiled ");
        append_escaped(text, name);
    }
    if (methods)
        text_append(text, "\n");
}

static struct verdict heavy_verdict(const struct view *view, const struct detector_state *state,
                                    const struct stretch *stretch, bool emits)
{
    struct totals total = stretch_total(stretch);
    const struct tables *tables = view->tables;
    bool (*counts)(const struct cpu_sample *) = emits ? is_emitting : is_preparing;
    struct verdict verdict = verdict_over(FINDING_JIT_HEAVY, stretch);
    AUTO(hot_place_deinit)
    struct hot_place caller = profile_hottest(&state->profile, tables, verdict.start, counts);
    text_append(&verdict.summary, "The JIT took %.0f%% of the CPU time of managed threads",
                percent_of(total.jit_ns, total.awaited_ns));
    if (emits && caller.frame) {
        text_append(&verdict.summary, ", mostly for code that is generated in ");
        append_place(&verdict.summary, tables, caller.frame);
        text_append(&verdict.summary, ".");
        text_append(&verdict.method, "%s", tables_frame_name(tables, caller.frame));
    } else {
        text_append(&verdict.summary,
                    ", and type loading %.0f%%: the start is slow. Publishing as ReadyToRun saves "
                    "most of the JIT's work.",
                    percent_of(total.loading_ns, total.awaited_ns));
    }
    text_append(&verdict.evidence, "in %s, compiling took %s\n",
                duration_format(total.time_ns).text, duration_format(total.jit_ns).text);
    append_compiled(&verdict.evidence, tables, &state->profile, counts);
    ARRAY_EACH (tid, caller.threads)
        arrput(verdict.threads, *tid);
    return verdict;
}

static bool mostly_emits(const struct totals *totals)
{
    return is_share_at_least(totals->emitted_ns, totals->awaited_ns, EMITTING_PERCENT);
}

/* Generated code has a stretch of its own, since the rest of a start would dilute it. */
void detect_heavy_jit(struct view *view, struct detector_state *state, struct verdict **verdicts)
{
    const struct totals *now = &state->profile.totals;
    struct totals window = stretch_window(&state->compiling, now);
    (void)stretch_window(&state->emitting, now);
    if (window.time_ns >= state->window_ns) {
        stretch_close_window(&state->compiling, now, qualifies(&window));
        stretch_close_window(&state->emitting, now, qualifies(&window) && mostly_emits(&window));
    }
    struct totals all = stretch_total(&state->compiling), emitted = stretch_total(&state->emitting);
    if (state->emitting.holds && emitted.emitted_ns >= LONG_EMITTING)
        arrput(*verdicts, heavy_verdict(view, state, &state->emitting, true));
    else if (state->compiling.holds &&
             all.jit_ns + all.loading_ns - all.emitted_ns >= LONG_FIRST_USE)
        arrput(*verdicts, heavy_verdict(view, state, &state->compiling, false));
    else if (state->emitting.holds || mostly_emits(&window))
        arrput(*verdicts, ((struct verdict){.kind = FINDING_JIT_HEAVY, .is_tentative = true}));
}
