#include "recorder/feeds.h"

#include "base/alloc.h"

void feeds_add(struct recorder *recorder, struct feed_target target)
{
    if (recorder->wants)
        arrput(recorder->feeds, event_feed_start(recorder->wants, &target, recorder->tables,
                                                 recorder->sink, recorder->start));
}

void feeds_pump(struct recorder *recorder)
{
    ARRAY_EACH (feed, recorder->feeds)
        event_feed_pump(*feed);
}

uint64_t feeds_pump_period(const struct recorder *recorder)
{
    uint64_t period = UINT64_MAX;
    ARRAY_EACH (feed, recorder->feeds)
        period = MIN(period, event_feed_pump_period(*feed));
    return period;
}

bool feeds_tell_gcs(const struct recorder *recorder, pid_t pid)
{
    ARRAY_EACH (feed, recorder->feeds)
        if (event_feed_pid(*feed) == pid && event_feed_tells_gcs(*feed))
            return true;
    return false;
}

void feeds_end(struct recorder *recorder, pid_t pid)
{
    ARRAY_EACH (feed, recorder->feeds) {
        if (event_feed_pid(*feed) != pid)
            continue;
        event_feed_stop(*feed, UINT64_MAX);
        event_feed_finish(*feed);
    }
}

void feeds_drop_ended(struct recorder *recorder)
{
    for (size_t i = arrlenu(recorder->feeds); i-- > 0;) {
        if (!event_feed_is_finished(recorder->feeds[i]))
            continue;
        event_feed_destroy(recorder->feeds[i]);
        arrdel(recorder->feeds, i);
    }
}

void feeds_flush(struct recorder *recorder, bool final)
{
    ARRAY_EACH (feed, recorder->feeds) {
        if (final)
            event_feed_stop(*feed, recorder_time(recorder));
        else
            event_feed_flush(*feed);
    }
    ARRAY_EACH (feed, recorder->feeds)
        if (final)
            event_feed_finish(*feed);
}

void feeds_deinit(struct recorder *recorder)
{
    ARRAY_EACH (feed, recorder->feeds)
        event_feed_destroy(*feed);
    arrfree(recorder->feeds);
}
