/* Turns the verdicts of successive looks at one process into findings. A false alarm is worse than
 * none, so nothing is a finding before a second look has confirmed it. A dump allows only one look,
 * but nothing in it changes while it is read. */
#pragma once
#include "capture/record.h"
#include "findings/detectors.h"

struct suspicion {
    struct verdict verdict; /* the latest */
    uint64_t first_look, last_look;
    uint64_t since; /* when it began, as far as is known */
    uint32_t id;    /* 0 until it is confirmed; each return after a break has a new one */
    uint64_t confirmed_at;
    uint32_t finding_id; /* the `id` of its first time */
    uint32_t times;      /* how often it has come */

    uint64_t explained_until; /* by another finding, so that it is not sent */
    bool is_held_back;        /* while its cause may yet be confirmed */
};

struct diagnoser {
    uint64_t start; /* of the capture */
    struct detector_state state;
    struct suspicion *suspicions; /* the gravest first */
    struct suspicion *ended;      /* lately */
    uint32_t last_id;
    bool awaits_window; /* a GC has been seen, and the first window is still open */
};

/* A share of time is judged over `window_ns`. `is_hurried` says that a user waits for the result.
 */
void diagnoser_init(struct diagnoser *diagnoser, uint64_t start, uint64_t window_ns,
                    bool is_hurried);
void diagnoser_deinit(struct diagnoser *diagnoser);

/* Call this when the tables have been emptied. */
void diagnoser_forget_ids(struct diagnoser *diagnoser);

/* Judges a look. A finding that no longer holds goes to `sink`, a last time. */
void diagnoser_look(struct diagnoser *diagnoser, struct view *view, struct sink *sink);

/* Whether a deadlock awaits its second look, which needs no new sample. */
bool diagnoser_suspects_deadlock(const struct diagnoser *diagnoser);

/* Whether further looks could confirm something. */
bool diagnoser_undecided(const struct diagnoser *diagnoser);

/* Sends the findings that hold, the gravest first. Only the view's tables and pid are used. */
void diagnoser_send(const struct diagnoser *diagnoser, const struct view *view, struct sink *sink);
