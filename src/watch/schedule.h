/* Decides which hits of triggers become captures, and when each capture is cut from the ring.
 * Times count from the recording's start. */
#pragma once
#include "capture/ring.h"
#include "trigger/armed.h"

/* Only SAVE_TRIGGER counts towards `count`. SAVE_CRASH is for a crash that no trigger asks for, or
 * that comes once the count is reached. */
enum save_cause { SAVE_TRIGGER, SAVE_CRASH, SAVE_COMMAND, SAVE_STOP, SAVE_END };

/* A capture that is still to be written. */
struct planned_save {
    enum save_cause cause;
    uint64_t due_ns;
    uint64_t position;        /* the ring's end when it was planned */
    struct trigger_hit *hits; /* a growing array; NULL unless a trigger fired */
    char *folder;             /* NULL for the usual one */
    int caller;               /* the connection that waits for it, or -1 */
};

void planned_save_release(struct planned_save *save);

/* Zero it, then set the first part. */
struct schedule {
    const struct ring *ring;
    uint64_t after_ns, cooldown_ns;
    uint64_t count; /* 0 for no limit */

    struct planned_save *planned; /* a growing array, in the order of planning */
    uint64_t taken;               /* captures of triggers: written, or being written */
    uint64_t written;
    uint64_t quiet_until, crashes_quiet_until;
};

void schedule_deinit(struct schedule *schedule);

bool schedule_accepts(const struct schedule *schedule, enum trigger_kind kind, uint64_t time_ns);
void schedule_add_hit(struct schedule *schedule, const struct trigger_hit *hit);

/* Takes over `save`, unless too many wait already. */
bool schedule_add(struct schedule *schedule, struct planned_save save);

/* Removes a capture whose time has come; any, if `hurry`. */
bool schedule_take(struct schedule *schedule, uint64_t now_ns, bool hurry,
                   struct planned_save *save);

/* Tells how one that was taken has fared. */
void schedule_settle(struct schedule *schedule, const struct planned_save *save, bool written,
                     uint64_t now_ns);

static inline bool schedule_is_complete(const struct schedule *schedule)
{
    return schedule->count && schedule->written >= schedule->count;
}
