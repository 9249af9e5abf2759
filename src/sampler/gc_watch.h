/* GC pauses, found by polling whether the runtime is suspended. Their edges are only as exact as
 * the polls are frequent. The runtime is also suspended for other purposes, as by dotnet-trace's
 * sampler, so what is sent never exceeds the GC's own total of pauses, where that can be read. */
#pragma once
#include "capture/record.h"
#include "clr/threads.h"
#include "heap/gc_totals.h"

/* Zero it to start. Times are of the monotonic clock. */
struct gc_watch {
    uint32_t suspender; /* at the last poll, as managed_threads_suspender gives it */
    uint64_t paused_at; /* when that last changed; 0 until a pause is seen */
    uint64_t unseen_ns; /* how much earlier than that the pause may have begun */
    uint64_t sent_until;
    uint64_t last_poll;
    uint64_t shortest; /* a pause is sent only once it has lasted this long */

    struct gc_account account;
    bool has_account;
    uint64_t accounted_at;   /* when its total last grew */
    uint64_t unsent_ns;      /* of that total, what no pause has been sent for */
    struct gc_totals polled; /* stands in for it */
};

/* `start` is the capture's. A pause that has ended goes to `sink`. */
void gc_watch_poll(struct gc_watch *watch, struct managed_threads *threads, uint64_t start,
                   struct sink *sink);

/* Sends the part of the current pause, if any, that has not been sent. */
void gc_watch_flush(struct gc_watch *watch, pid_t pid, uint64_t start, struct sink *sink);

/* Since the first poll, with the current pause. */
struct gc_totals gc_watch_totals(const struct gc_watch *watch);
