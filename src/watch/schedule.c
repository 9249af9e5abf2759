#include "watch/schedule.h"

#include "base/alloc.h"
#include "base/units.h"

/* A capture that failed has shown nothing, so the next one need not wait for long. */
#define COOLDOWN_AFTER_FAILURE SECOND

enum { MOST_PLANNED = 16 };

void planned_save_release(struct planned_save *save)
{
    arrfree(save->hits);
    free(save->folder);
    fd_release(&save->caller);
}

void schedule_deinit(struct schedule *schedule)
{
    ARRAY_EACH (save, schedule->planned)
        planned_save_release(save);
    arrfree(schedule->planned);
}

static struct planned_save *open_capture(const struct schedule *schedule)
{
    ARRAY_EACH (save, schedule->planned)
        if (save->hits)
            return save;
    return NULL;
}

static bool wants_more(const struct schedule *schedule)
{
    return !schedule->count || schedule->taken < schedule->count;
}

/* A crash has no second chance, so every one is taken. */
bool schedule_accepts(const struct schedule *schedule, enum trigger_kind kind, uint64_t time_ns)
{
    if (kind == TRIGGER_CRASH)
        return true;
    const struct planned_save *open = open_capture(schedule);
    if (open && open->cause == SAVE_TRIGGER)
        return false;
    return wants_more(schedule) && time_ns >= schedule->quiet_until;
}

/* A crash joins a capture that is still open. In the cooldown of an earlier crash its capture is
 * put off, so that a process that crashes in a loop gives one capture for each cooldown. */
void schedule_add_hit(struct schedule *schedule, const struct trigger_hit *hit)
{
    bool is_crash = hit->trigger->kind == TRIGGER_CRASH;
    uint64_t due_ns = hit->time_ns + schedule->after_ns;
    struct planned_save *open = open_capture(schedule);
    if (!open) {
        open = arraddnptr(schedule->planned, 1);
        *open = (struct planned_save){.cause = SAVE_CRASH,
                                      .due_ns = MAX(due_ns, schedule->crashes_quiet_until),
                                      .position = schedule->ring->end,
                                      .caller = -1};
    }
    if (!is_crash)
        open->due_ns = due_ns;
    if (!hit->trigger->unasked && wants_more(schedule))
        open->cause = SAVE_TRIGGER;
    arrput(open->hits, *hit);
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
    ARRAY_EACH (hit, save->hits) {
        uint64_t quiet_until = MAX(now_ns, hit->time_ns + 1) + schedule->cooldown_ns;
        if (save->cause == SAVE_TRIGGER)
            schedule->quiet_until = quiet_until;
        if (hit->trigger->kind == TRIGGER_CRASH)
            schedule->crashes_quiet_until = quiet_until;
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
