/* Each judges one look at a process, and appends its verdicts to a growing array. All but the last
 * need a view that has a reader. */
#pragma once
#include "findings/verdict.h"

/* Deadlocks and contention. */
void detect_locks(struct view *view, struct verdict **verdicts);

void detect_pool_starvation(struct view *view, struct verdict **verdicts);

/* What the GC detectors keep from look to look. Zero it, then set `window_ns`. */
struct gc_history {
    uint64_t window_ns; /* the share of time paused is judged over this long */
    uint64_t window_start, paused_before_window;
    uint64_t heavy_ns, heavy_paused_ns; /* the heavy windows in a row that ended last */
    uint64_t suspected_since;           /* every look since then has suspected a stall; or 0 */
    bool inconclusive;                  /* the first window is still open */
    bool has_seen_pause;
};

/* A stall, or else a heavy share of pauses. */
void detect_gc_trouble(struct view *view, struct gc_history *history, struct verdict **verdicts);

void detect_busy_threads(struct view *view, const struct gc_history *history,
                         struct verdict **verdicts);
