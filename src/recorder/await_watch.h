/* Looks at a process's awaits again and again, a little in each interval and within a budget. */
#pragma once
#include "awaits/await_look.h"
#include "findings/view.h"

/* Zero it to start. */
struct await_watch {
    struct awaits awaits;            /* of the latest look that has ended */
    uint64_t walk_began, walk_ended; /* of the latest that was no mere repetition */
    struct error failure;            /* why the latest could not start; empty if it could */
    bool is_off;                     /* the caller's: it will ask for no look */
    bool is_calm;                    /* as sampler_is_calm says, so that looks may come later */
    bool has_suspicion;              /* by the latest look */
    bool is_shown;                   /* the caller's: look even where no finding could come of it */
    size_t others;                   /* the caller's: processes that share the routine budget */

    struct await_look *look; /* kept after its end, for the next to learn from */
    bool is_looking, is_repeating, is_worth_repeating;
    bool is_urgent, was_urgent;                   /* the next look, and the one in hand */
    uint64_t cost_ns;                             /* of the look in hand */
    uint64_t routine_earned_at, urgent_earned_at; /* when each share will have covered its looks */
    uint64_t next_look, next_repeat;
};

/* Drops all that refers to the tables, and starts afresh. */
void await_watch_forget(struct await_watch *watch);

/* Does what is due, until about `deadline`. */
void await_watch_poll(struct await_watch *watch, struct walker *walker, const struct view *view,
                      uint64_t deadline);

/* Asks for a look that starts at once. False if the budget is spent, or the heap cannot be read. */
bool await_watch_hurry(struct await_watch *watch);

/* These two are for a user who waits, and know no budget. The first starts a look, or repeats the
 * last where that is possible. The second is true once no look is in hand; unlike await_watch_poll,
 * it sleeps through GCs. */
void await_watch_start(struct await_watch *watch, struct walker *walker, const struct view *view);
bool await_watch_finish(struct await_watch *watch, uint64_t deadline);
