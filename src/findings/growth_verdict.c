#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "findings/detectors.h"

static const struct {
    const char *subject;
    uint64_t least;
    bool is_size;
    const char *advice; /* a format for the pid */
} quantities[QUANTITY_COUNT] = {
    [QUANTITY_THREADS] = {"The number of threads", 50, false,
                          "'clrlens stacks %d' shows where they wait"},
    [QUANTITY_ASSEMBLIES] = {"The number of loaded assemblies", 20, false,
                             "'clrlens heap %d --roots --type Assembly' shows what holds them"},
    [QUANTITY_DESCRIPTORS] = {"The number of open descriptors", 100, false,
                              "'clrlens heap %d --growth 30s --type Handle' shows what holds them"},
    [QUANTITY_MANAGED] = {"The managed heap", 16 * MEGABYTE, true,
                          "'clrlens heap %d --growth 30s' shows what grows, and what holds it"},
    [QUANTITY_NATIVE] = {"Native memory", 16 * MEGABYTE, true,
                         "'clrlens heap %d --growth 30s' shows any objects that grow with it"},
};

static void append_amount(char **text, enum quantity quantity, uint64_t value)
{
    if (quantities[quantity].is_size)
        text_append(text, "%s", size_format(value).text);
    else
        text_append(text, "%" PRIu64, value);
}

static void append_rise(char **text, enum quantity quantity, const struct rise *rise)
{
    text_append(text, "%s has grown steadily for %s, from ", quantities[quantity].subject,
                duration_format(rise->last.time - rise->first.time).text);
    append_amount(text, quantity, rise->first.value);
    text_append(text, " to ");
    append_amount(text, quantity, rise->last.value);
}

/* Until a full GC has failed to stop it, the growth of old objects may all be garbage. */
static bool find_rise(const struct detector_state *state, enum quantity quantity, struct rise *rise)
{
    if (!growth_find(&state->growths[quantity], quantities[quantity].least, rise))
        return false;
    return quantity != QUANTITY_MANAGED || state->settled_full_gcs > rise->first.mark;
}

/* A GC counts once the heap has had the time to show what it freed. */
static void take_reading(const struct view_memory *memory, struct detector_state *state)
{
    if (memory->full_gcs != state->growths[QUANTITY_MANAGED].latest.mark &&
        !state->full_gc_seen_at) {
        state->full_gc_seen_at = memory->time;
        state->unsettled_full_gcs = memory->full_gcs;
    }
    if (state->full_gc_seen_at &&
        memory->time > state->full_gc_seen_at + 2 * SHORTEST_GROWTH_WINDOW) {
        state->settled_full_gcs = state->unsettled_full_gcs;
        state->unsettled_full_gcs = memory->full_gcs;
        state->full_gc_seen_at = memory->full_gcs != state->settled_full_gcs ? memory->time : 0;
    }
    for (enum quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++)
        growth_add(&state->growths[quantity],
                   (struct growth_point){memory->time, memory->values[quantity], memory->full_gcs});
}

/* Threads, assemblies and descriptors bring memory with them, so the first that grows is the cause.
 */
void detect_memory_growth(struct view *view, struct detector_state *state,
                          struct verdict **verdicts)
{
    if (view->memory.time > state->growths->latest.time)
        take_reading(&view->memory, state);
    struct verdict verdict = {.kind = FINDING_MEMORY_GROWTH};
    enum quantity cause = QUANTITY_COUNT;
    for (enum quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++) {
        struct rise rise;
        if (!find_rise(state, quantity, &rise))
            continue;
        bool is_first = cause == QUANTITY_COUNT;
        append_rise(is_first ? &verdict.summary : &verdict.evidence, quantity, &rise);
        text_append(is_first ? &verdict.summary : &verdict.evidence, is_first ? "." : "\n");
        if (is_first) {
            cause = quantity;
            verdict.known_age = view->time - MIN(view->time, rise.first.time);
        }
    }
    if (cause == QUANTITY_COUNT)
        return;
    text_append(&verdict.evidence, quantities[cause].advice, view->pid);
    text_append(&verdict.evidence, "\n");
    arrput(*verdicts, verdict);
}
