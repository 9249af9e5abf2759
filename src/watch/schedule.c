#include "watch/schedule.h"

#include "base/alloc.h"
#include "base/units.h"

/* A capture that failed has shown nothing, so the next one need not wait for long. */
#define COOLDOWN_AFTER_FAILURE SECOND

enum { MOST_PLANNED = 16, MOST_OCCASIONS = 16 };

void planned_save_release(struct planned_save *save)
{
    arrfree(save->occasions);
    free(save->folder);
    fd_release(&save->caller);
}

void schedule_deinit(struct schedule *schedule)
{
    ARRAY_EACH (save, schedule->planned)
        planned_save_release(save);
    arrfree(schedule->planned);
}

static struct planned_save *open_firing(const struct schedule *schedule)
{
    ARRAY_EACH (save, schedule->planned)
        if (save->cause == SAVE_TRIGGER)
            return save;
    return NULL;
}

/* A crash has no second chance: it joins a capture that is still open, and only an earlier crash
 * can hold it back. */
bool schedule_accepts(const struct schedule *schedule, enum trigger_kind kind, uint64_t time_ns)
{
    const struct planned_save *open = open_firing(schedule);
    if (open)
        return kind == TRIGGER_CRASH && arrlenu(open->occasions) < MOST_OCCASIONS;
    return (!schedule->count || schedule->taken < schedule->count) &&
           time_ns >=
               (kind == TRIGGER_CRASH ? schedule->crashes_quiet_until : schedule->quiet_until);
}

void schedule_add_occasion(struct schedule *schedule, const struct occasion *occasion)
{
    if (!open_firing(schedule))
        arrput(schedule->planned,
               ((struct planned_save){.cause = SAVE_TRIGGER,
                                      .due_ns = occasion->time_ns + schedule->after_ns,
                                      .position = schedule->ring->end,
                                      .caller = -1}));
    struct planned_save *open = open_firing(schedule);
    arrput(open->occasions, *occasion);
}

bool schedule_add(struct schedule *schedule, struct planned_save save)
{
    if (arrlenu(schedule->planned) >= MOST_PLANNED)
        return false;
    save.position = schedule->ring->end;
    arrput(schedule->planned, save);
    return true;
}

/* What follows a trigger may not push out more than half of what led up to it. */
static bool is_due(const struct schedule *schedule, const struct planned_save *save,
                   uint64_t now_ns)
{
    return now_ns >= save->due_ns ||
           schedule->ring->end - save->position > schedule->ring->capacity / 2;
}

bool schedule_take(struct schedule *schedule, uint64_t now_ns, bool hurry,
                   struct planned_save *save)
{
    size_t index = 0, count = arrlenu(schedule->planned);
    while (index < count && !hurry && !is_due(schedule, &schedule->planned[index], now_ns))
        index++;
    if (index == count)
        return false;
    *save = schedule->planned[index];
    arrdel(schedule->planned, index);
    schedule->taken += save->cause == SAVE_TRIGGER;
    ARRAY_EACH (occasion, save->occasions) {
        schedule->quiet_until = MAX(now_ns, occasion->time_ns + 1) + schedule->cooldown_ns;
        if (occasion->trigger->kind == TRIGGER_CRASH)
            schedule->crashes_quiet_until = schedule->quiet_until;
    }
    return true;
}

void schedule_settle(struct schedule *schedule, const struct planned_save *save, bool written,
                     uint64_t now_ns)
{
    if (save->cause != SAVE_TRIGGER)
        return;
    schedule->written += written;
    if (written)
        return;
    schedule->taken--;
    schedule->quiet_until = MIN(schedule->quiet_until, now_ns + COOLDOWN_AFTER_FAILURE);
    schedule->crashes_quiet_until = MIN(schedule->crashes_quiet_until, schedule->quiet_until);
}
