#include "sampler/gc_watch.h"

#include "base/alloc.h"
#include "os/clock.h"

/* A suspension that is stuck is in no total yet, but holds up the program all the same. */
#define STUCK_AFTER (100 * MILLISECOND)

static void send_pause(struct gc_watch *watch, pid_t pid, uint64_t start, uint64_t longest,
                       struct sink *sink)
{
    /* The pause began before the poll that saw it, and the GC's total tells by how much. */
    uint64_t seen = watch->last_poll - watch->sent_until;
    if (watch->sent_until == watch->paused_at && watch->unsent_ns > seen)
        watch->sent_until -= MIN(watch->unsent_ns - seen, watch->unseen_ns);
    uint64_t length = MIN(watch->last_poll - watch->sent_until, longest);
    if (length)
        SINK_PUT(sink, RECORD_GC, .gc = {watch->sent_until - start, length, .pid = (uint32_t)pid});
    watch->unsent_ns -= MIN(watch->unsent_ns, length);
    watch->sent_until = watch->last_poll;
}

static bool is_worth_sending(const struct gc_watch *watch)
{
    return watch->suspender && watch->last_poll >= watch->paused_at + watch->shortest;
}

void gc_watch_flush(struct gc_watch *watch, pid_t pid, uint64_t start, struct sink *sink)
{
    if (!is_worth_sending(watch))
        return;
    bool is_stuck = watch->last_poll >= MAX(watch->paused_at, watch->accounted_at) + STUCK_AFTER;
    if (is_stuck || !watch->has_account)
        send_pause(watch, pid, start, UINT64_MAX, sink);
    else if (watch->unsent_ns)
        send_pause(watch, pid, start, watch->unsent_ns, sink);
}

void gc_watch_poll(struct gc_watch *watch, struct managed_threads *threads, uint64_t start,
                   struct sink *sink)
{
    /* The GC adds a pause to its total just before the pause ends. */
    uint32_t suspender = managed_threads_suspender(threads);
    uint64_t now = clock_now(), before = watch->account.totals.paused_ns;
    watch->has_account = gc_account_update(&watch->account, threads->clr);
    watch->unsent_ns += watch->account.totals.paused_ns - before;
    if (watch->account.totals.paused_ns != before)
        watch->accounted_at = now;
    if (watch->suspender)
        watch->polled.paused_ns += now - watch->last_poll;
    uint64_t gap = watch->last_poll ? now - watch->last_poll : 0;
    watch->last_poll = now;
    if (suspender == watch->suspender)
        return;
    if (is_worth_sending(watch))
        send_pause(watch, threads->clr->target->pid, start,
                   watch->has_account ? watch->unsent_ns : UINT64_MAX, sink);
    watch->polled.count += suspender != 0;
    watch->unseen_ns = watch->suspender ? 0 : gap;
    watch->suspender = suspender;
    watch->paused_at = watch->sent_until = now;
}

struct gc_totals gc_watch_totals(const struct gc_watch *watch)
{
    if (!watch->has_account)
        return watch->polled;
    struct gc_totals totals = watch->account.totals;
    if (watch->suspender && gc_account_is_collecting(&watch->account))
        totals.paused_ns += watch->last_poll - MAX(watch->paused_at, watch->accounted_at);
    return totals;
}
