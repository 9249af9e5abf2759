#include "sampler/gc_watch.h"

#include "os/clock.h"

void gc_watch_flush(struct gc_watch *watch, pid_t pid, uint64_t start, struct sink *sink)
{
    if (watch->suspender && watch->last_poll < watch->paused_at + watch->shortest)
        return;
    if (watch->suspender && watch->last_poll > watch->sent_until)
        SINK_PUT(sink, RECORD_GC,
                 .gc = {watch->sent_until - start, watch->last_poll - watch->sent_until,
                        .pid = (uint32_t)pid});
    watch->sent_until = watch->last_poll;
}

void gc_watch_poll(struct gc_watch *watch, struct managed_threads *threads, uint64_t start,
                   struct sink *sink)
{
    uint32_t suspender = managed_threads_suspender(threads);
    uint64_t now = clock_now();
    if (watch->suspender)
        watch->paused_total += now - watch->last_poll;
    watch->last_poll = now;
    if (suspender == watch->suspender)
        return;
    gc_watch_flush(watch, threads->clr->target->pid, start, sink);
    watch->suspender = suspender;
    watch->paused_at = watch->sent_until = now;
}
