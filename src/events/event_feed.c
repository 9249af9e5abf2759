#include "events/event_feed.h"

#include <poll.h>
#include <string.h>

#include "base/alloc.h"
#include "events/feed_state.h"
#include "ipc/session_guard.h"
#include "os/clock.h"

#define QUIET_PUMP_PERIOD (20 * MILLISECOND)
#define BUSY_PUMP_PERIOD (3 * MILLISECOND)
#define BUSY_SPAN (15 * MILLISECOND)

/* Losses come in runs, and each is known only afterwards. */
#define LOSSY_SPAN (2 * SECOND)

/* A session also breaks off when its process dies. */
#define REOPEN_AFTER SECOND

/* The runtime ends one session at a time, and takes up to 100 ms for each. */
#define STOP_WITHIN (400 * MILLISECOND)

#define EACH_CHANNEL(own, feed)                                                                    \
    for (struct feed_channel *own = (feed)->channels; own < (feed)->channels + SESSION_COUNT; own++)

/* Older runtimes can crash in a session that follows one from which they dropped events. */
static bool bears_renewal(const struct feed_target *target)
{
    return target->runtime->major && strverscmp(target->runtime->version, "6.0.11") >= 0;
}

struct event_feed *event_feed_start(const struct event_wants *wants,
                                    const struct feed_target *target, struct tables *tables,
                                    struct sink *sink, uint64_t origin_ns)
{
    struct event_feed *feed = xcalloc(1, sizeof *feed);
    feed->output = (struct event_output){
        .tables = tables,
        .sink = sink,
        .walker = target->walker,
        .pid = (uint32_t)target->process->pid,
        .other_namespace = process_in_other_pid_namespace(target->process),
        .origin_ns = origin_ns,
        .end_ns = UINT64_MAX,
    };
    feed->wants = wants;
    feed->process = target->process;
    feed->runtime_major = target->runtime->major;
    spec_events_init(&feed->specs, wants->specs);
    counter_events_init(&feed->counters, wants);
    feed->requests.awaits_status = wants->sources[SOURCE_STATUS];
    for (enum bridge_kind kind = BRIDGE_STATUS; kind <= BRIDGE_METERS; kind++)
        feed->bridges[kind].kind = kind;

    struct error failure = {""};
    bool reachable = diagnostics_open(&feed->diagnostics, target->process, &failure);
    EACH_CHANNEL (own, feed) {
        own->feed = feed;
        own->session = (enum feed_session)(own - feed->channels);
        channel_init(&own->channel, &feed->output, feed_session_on_event);
        own->channel.failure = failure;
        if (feed_session_is_wanted(wants, own->session))
            own->channel.state = reachable ? CHANNEL_WAITING : CHANNEL_FAILED;
    }
    /* An EventSource runs code of its own whenever a session starts or stops. */
    feed->channels[SESSION_RUNTIME].channel.renewable = bears_renewal(target);
    event_feed_pump(feed);
    return feed;
}

void event_feed_destroy(struct event_feed *feed)
{
    EACH_CHANNEL (own, feed) {
        channel_stop(&own->channel);
        channel_close(&own->channel);
        free(own->remark);
    }
    for (size_t i = 0; i < BRIDGE_COUNT; i++)
        bridge_deinit(&feed->bridges[i]);
    gc_events_deinit(&feed->gcs);
    request_events_deinit(&feed->requests);
    spec_events_deinit(&feed->specs);
    counter_events_deinit(&feed->counters);
    diagnostics_close(&feed->diagnostics);
    free(feed);
}

pid_t event_feed_pid(const struct event_feed *feed)
{
    return (pid_t)feed->output.pid;
}

bool event_feed_tells_gcs(const struct event_feed *feed)
{
    const struct channel *runtime = &feed->channels[SESSION_RUNTIME].channel;
    return feed->wants->sources[SOURCE_GC] && runtime->state == CHANNEL_LIVE &&
           clock_now() > runtime->lost_at + LOSSY_SPAN;
}

/* What began by `until_ns` may have ended unseen. */
static void doubt(struct feed_channel *own, uint64_t until_ns)
{
    struct event_feed *feed = own->feed;
    if (own->session == SESSION_RUNTIME)
        gc_events_forget_pause(&feed->gcs);
    else if (own->session == SESSION_REQUESTS)
        request_events_doubt(&feed->requests, until_ns);
    else if (own->session == SESSION_SPECS)
        feed->specs.whole_since_ns = until_ns;
}

static void read_channel(struct feed_channel *own, bool all)
{
    struct event_feed *feed = own->feed;
    struct channel *channel = &own->channel;
    bool was_live = channel->state == CHANNEL_LIVE;
    uint64_t overflowed_before = channel->overflowed_at;
    if (channel_read(channel, all) || channel->overflowed_at != overflowed_before)
        doubt(own, channel->latest_ns);
    feed_note_overflow(own);
    if (was_live && channel->state == CHANNEL_WAITING) {
        feed->exiting |= channel->ended_cleanly;
        own->reopen_at = clock_now() + REOPEN_AFTER;
    }
    if (own->session == SESSION_REQUESTS && !feed->requests.whole_since_ns)
        feed->requests.whole_since_ns = channel->session.requested_ns -
                                        MIN(channel->session.requested_ns, feed->output.origin_ns);
}

static void settle(struct event_feed *feed, bool final)
{
    const struct channel *runtime = &feed->channels[SESSION_RUNTIME].channel;
    gc_events_settle(&feed->gcs, &feed->output, final ? UINT64_MAX : runtime->ordered_ns,
                     runtime->known_ns, false);
    request_events_settle(&feed->requests, &feed->output,
                          feed->channels[SESSION_REQUESTS].channel.known_ns, final);
    channel_count_dropped(&feed->channels[SESSION_REQUESTS].channel);
    spec_events_settle(&feed->specs, feed->channels[SESSION_SPECS].channel.known_ns);
}

/* A command that meets a stuck GC would block the socket for every other tool, dumps included. */
static bool is_suspended(struct event_feed *feed)
{
    return feed->output.walker && managed_threads_suspender(&feed->output.walker->managed);
}

static void open_channel(struct feed_channel *own)
{
    struct event_feed *feed = own->feed;
    if (feed->exiting || clock_now() < own->reopen_at || is_suspended(feed))
        return;
    if (own->reopen_at) {
        own->reopen_at = 0;
        if (!process_alive(feed->process))
            return;
        AUTO(heap_release)
        char *text = xasprintf("The session for '%s' ended, as it does when clrlens is kept from "
                               "reading, and begins again here; its events in between are missing.",
                               feed_session_name(own->session));
        feed_note(feed, text);
        doubt(own, clock_now() - feed->output.origin_ns);
    }
    feed_session_open(own);
}

static void look_at_other_sessions(struct event_feed *feed)
{
    const struct channel *anchor = &feed->channels[SESSION_RUNTIME].channel;
    if (!feed->table_sought && (anchor->state == CHANNEL_LIVE || anchor->state == CHANNEL_FAILED)) {
        feed->table_sought = true;
        if (feed->output.walker && anchor->state == CHANNEL_LIVE)
            session_table_find(&feed->table, feed->output.walker->sites.clr, anchor->session.id,
                               PROVIDER_ANCHOR);
    }
    if (session_table_refresh(&feed->table))
        EACH_CHANNEL (own, feed)
            own->table_changed = true;
}

static void tend_bridge(struct feed_channel *own)
{
    struct event_feed *feed = own->feed;
    struct channel *channel = &own->channel;
    struct bridge *bridge = &feed->bridges[own->session - SESSION_STATUS];
    const char *name = feed_session_name(own->session);
    /* While we hold the Meters, some clients cannot have them. */
    if (bridge->kind == BRIDGE_METERS && !counter_events_need_meters(&feed->counters)) {
        channel_stop(channel);
        channel->state = channel->state == CHANNEL_WAITING ? CHANNEL_UNUSED : channel->state;
        return;
    }
    /* Until the runtime answers, we cannot tell our own session from another's. */
    if (!feed->table_sought || channel->state == CHANNEL_ASKED || channel->state == CHANNEL_FAILED)
        return;
    if (own->table_changed)
        bridge_look(bridge, &feed->table, channel->session.id);
    own->table_changed = false;

    if (!feed->table.memory)
        feed_notice(own, NOTICE_BLIND,
                    "Other tracing clients of this process cannot be seen. One that also uses the "
                    "bridge for '%s' would disarm clrlens, or be disarmed by it.",
                    name);
    if (arrlenu(bridge->others) && bridge->kind != BRIDGE_METERS)
        feed_notice(
            own, NOTICE_SHARED,
            "Another tracing client also uses the bridge for '%s', which has one filter for "
            "the whole process. clrlens sets it for both, so each may get events that only "
            "the other wanted, and miss some for a moment when either starts or stops.",
            name);
    if (channel->state == CHANNEL_LIVE && bridge->disarmed_until &&
        clock_now() >= bridge->disarmed_until && !is_suspended(feed))
        channel_stop(channel);
    if (channel->state != CHANNEL_WAITING)
        return;
    if (bridge_is_taken(bridge))
        feed_notice(own, NOTICE_TAKEN,
                    "Another tracing client has the process's Meters to itself: their values are "
                    "missing until it stops.");
    else
        open_channel(own);
}

void event_feed_pump(struct event_feed *feed)
{
    if (feed->ending)
        return;
    session_guard_reassure();
    bool bridged = false;
    EACH_CHANNEL (own, feed) {
        read_channel(own, false);
        if (own->session >= SESSION_STATUS)
            bridged |= own->channel.state != CHANNEL_UNUSED;
        else if (own->channel.state == CHANNEL_WAITING)
            open_channel(own);
        else if (channel_needs_renewal(&own->channel) && !is_suspended(feed))
            feed_session_open(own);
    }
    if (bridged)
        look_at_other_sessions(feed);
    EACH_CHANNEL (own, feed)
        if (own->session >= SESSION_STATUS && own->channel.state != CHANNEL_UNUSED)
            tend_bridge(own);
    settle(feed, false);
    if (!feed->exiting)
        feed_check_health(feed);
}

uint64_t event_feed_pump_period(const struct event_feed *feed)
{
    uint64_t period = UINT64_MAX, now = clock_now();
    for (size_t i = 0; i < SESSION_COUNT; i++) {
        const struct channel *channel = &feed->channels[i].channel;
        if (channel->state != CHANNEL_UNUSED && channel->state != CHANNEL_FAILED)
            period = MIN(period, now < channel->flooded_at + BUSY_SPAN ? BUSY_PUMP_PERIOD
                                                                       : QUIET_PUMP_PERIOD);
    }
    return period;
}

void event_feed_in_flight(struct event_feed *feed, uint64_t least_ns, struct sink *sink)
{
    if (feed->finished)
        return;
    request_events_in_flight(&feed->requests, &feed->output, least_ns, sink);
    spec_events_in_flight(&feed->specs, &feed->output, least_ns, sink);
    feed->output.dropped = 0; /* these are sent again */
}

void event_feed_flush(struct event_feed *feed)
{
    if (feed->finished)
        return;
    const struct channel *runtime = &feed->channels[SESSION_RUNTIME].channel;
    struct event_output *output = &feed->output;
    gc_events_settle(&feed->gcs, output, runtime->ordered_ns, runtime->known_ns, true);
    event_feed_in_flight(feed, 0, output->sink);
    EACH_CHANNEL (own, feed) {
        const struct channel *channel = &own->channel;
        if (channel->lost > own->lost_sent)
            SINK_PUT(output->sink, RECORD_LOST,
                     .lost = {channel->latest_ns, channel->lost - own->lost_sent, output->pid,
                              output_string(output, feed_session_name(own->session))});
        own->lost_sent = channel->lost;
    }
}

void event_feed_stop(struct event_feed *feed, uint64_t end_ns)
{
    if (feed->ending)
        return;
    feed->ending = true;
    feed->output.end_ns = end_ns;
    bool alive = process_alive(feed->process);
    EACH_CHANNEL (own, feed) {
        if (alive && own->session >= SESSION_STATUS && own->session != SESSION_METERS &&
            arrlenu(feed->bridges[own->session - SESSION_STATUS].others))
            feed_notice(own, NOTICE_DISARMED,
                        "As clrlens stops, the runtime switches the bridge for '%s' off for the "
                        "other tracing client too; restart that client to get those events again.",
                        feed_session_name(own->session));
        read_channel(own, !alive);
        if (alive)
            channel_stop(&own->channel);
    }
}

/* False if nothing is left to wait for, or nothing came in time. */
static bool await_bytes(struct event_feed *feed, uint64_t deadline)
{
    struct pollfd streams[SESSION_COUNT];
    nfds_t count = 0;
    EACH_CHANNEL (own, feed)
        if (own->channel.session.stream >= 0)
            streams[count++] = (struct pollfd){own->channel.session.stream, POLLIN, 0};
    return count && clock_now() < deadline && poll(streams, count, STOP_WITHIN / MILLISECOND) > 0;
}

void event_feed_finish(struct event_feed *feed)
{
    if (feed->finished)
        return;
    for (uint64_t deadline = clock_now() + SESSION_COUNT * STOP_WITHIN;
         await_bytes(feed, deadline);) {
        session_guard_reassure();
        EACH_CHANNEL (own, feed)
            read_channel(own, true);
    }
    EACH_CHANNEL (own, feed)
        if (own->channel.ended_cleanly)
            own->channel.known_ns = MIN(clock_now() - feed->output.origin_ns, feed->output.end_ns);
    settle(feed, true);
    event_feed_flush(feed);
    feed_note_silence(feed);
    EACH_CHANNEL (own, feed)
        if (own->channel.session.stream >= 0)
            channel_close(&own->channel);
    feed->finished = true;
}

bool event_feed_is_finished(const struct event_feed *feed)
{
    return feed->finished;
}

bool event_feed_ended_cleanly(const struct event_feed *feed)
{
    return feed->exiting;
}

void event_feed_forget_ids(struct event_feed *feed)
{
    EACH_CHANNEL (own, feed)
        ARRAY_EACH (stack, own->channel.session.trace.stacks)
            stack->tag = 0;
}
