#include "recorder/feeds.h"

#include <string.h>

#include "base/alloc.h"
#include "os/clock.h"

void feeds_pump(struct event_feed *const *feeds)
{
    ARRAY_EACH (feed, feeds)
        event_feed_pump(*feed);
}

uint64_t feeds_pump_period(struct event_feed *const *feeds)
{
    uint64_t period = UINT64_MAX;
    ARRAY_EACH (feed, feeds)
        period = MIN(period, event_feed_pump_period(*feed));
    return period;
}

enum streams_wait feeds_wait(struct event_feed *const *feeds, uint64_t deadline)
{
    AUTO(array_release) int *streams = NULL;
    ARRAY_EACH (feed, feeds)
        if (!event_feed_list_quiet_streams(*feed, &streams) ||
            arrlenu(streams) > MOST_AWAITED_STREAMS)
            return STREAMS_READY;
    return streams_wait(streams, arrlenu(streams), deadline - MIN(deadline, clock_now()));
}

bool feeds_tell_gcs(struct event_feed *const *feeds, pid_t pid)
{
    ARRAY_EACH (feed, feeds)
        if (event_feed_pid(*feed) == pid && event_feed_tells_gcs(*feed))
            return true;
    return false;
}

void feeds_end(struct event_feed *const *feeds, pid_t pid)
{
    ARRAY_EACH (feed, feeds) {
        if (event_feed_pid(*feed) != pid)
            continue;
        event_feed_stop(*feed, UINT64_MAX);
        event_feed_finish(*feed);
    }
}

void feeds_drop_ended(struct event_feed ***feeds)
{
    for (size_t i = arrlenu(*feeds); i-- > 0;) {
        if (!event_feed_is_finished((*feeds)[i]))
            continue;
        event_feed_destroy((*feeds)[i]);
        arrdel(*feeds, i);
    }
}

void feeds_flush(struct event_feed *const *feeds)
{
    ARRAY_EACH (feed, feeds)
        event_feed_flush(*feed);
}

void feeds_finish(struct event_feed *const *feeds, uint64_t end_ns)
{
    /* All are asked first, so that their runtimes end the sessions side by side. */
    ARRAY_EACH (feed, feeds)
        event_feed_stop(*feed, end_ns);
    ARRAY_EACH (feed, feeds)
        event_feed_finish(*feed);
}

void feeds_deinit(struct event_feed ***feeds)
{
    ARRAY_EACH (feed, *feeds)
        event_feed_destroy(*feed);
    arrfree(*feeds);
}

bool feeds_tell_exceptions(struct event_feed **feeds, pid_t pid)
{
    ARRAY_EACH (feed, feeds) {
        if (event_feed_pid(*feed) != pid || event_feed_is_finished(*feed))
            continue;
        AUTO(array_release) struct source_health *sources = event_feed_health(*feed);
        ARRAY_EACH (source, sources)
            if (strcmp(source->name, event_source_name(SOURCE_EXCEPTIONS)) == 0)
                return source->state == SOURCE_LIVE;
    }
    return false;
}
