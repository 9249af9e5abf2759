/* A feed runs one channel for each session that is wanted. Each pump reads what has arrived, opens
 * the sessions that are waiting, arms again any bridge that another client has changed, and sends
 * the records that no later event can alter.
 *
 * No session is opened or renewed while the runtime is suspended for a GC, and none is opened once
 * the runtime has begun to exit. A bridge's session waits until the runtime's own has been
 * answered, because that one leads to the table in which other clients' sessions can be seen. */
#include "events/event_feed.h"

#include <string.h>

#include "base/alloc.h"
#include "events/feed_health.h"
#include "os/clock.h"
#include "os/session_guard.h"
#include "os/stream.h"

#define QUIET_PUMP_PERIOD (20 * MILLISECOND)
#define BUSY_PUMP_PERIOD (3 * MILLISECOND)
#define BUSY_SPAN (15 * MILLISECOND)

/* Losses come in runs, and each is known only afterwards. */
#define LOSSY_SPAN (2 * SECOND)

#define LONGEST_LAG (300 * MILLISECOND)

/* A session also breaks off when its process dies. */
#define REOPEN_AFTER SECOND

/* The runtime ends one session at a time, and takes up to 100 ms for each. */
#define STOP_WITHIN (400 * MILLISECOND)

struct event_feed {
    struct event_output output; /* first, so that a channel's output leads to its feed */
    const struct event_wants *wants;
    const struct process *process;
    unsigned runtime_major;
    struct etw_feed *etw;
    bool is_framework; /* then it has no session, and all comes from `etw` */
    struct diagnostics diagnostics;
    struct feed_channel channels[SESSION_COUNT];
    struct feed_readers readers;
    struct session_table table;
    bool table_sought;
    bool is_reachable, rests;
    bool spares_allocations; /* their session is not to be opened again */
    bool exiting;            /* the runtime has ended a session of its own accord */
    bool ending, finished;   /* by event_feed_stop and event_feed_finish */
};

static void on_event(struct channel *channel, const struct nettrace_event *event)
{
    struct event_feed *feed = (struct event_feed *)channel->output;
    feed_readers_add(&feed->readers, (struct feed_channel *)channel, event);
}

/* Older runtimes can crash in a session that follows one from which they dropped events. */
static bool can_be_renewed(const struct feed_target *target)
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
    feed->etw = target->etw;
    feed->is_framework = target->runtime->is_framework;
    etw_feed_add(feed->etw, &feed->output, feed->is_framework);
    feed_readers_init(&feed->readers, wants);

    struct error failure = {""};
    feed->is_reachable = diagnostics_open(&feed->diagnostics, target->process, &failure);
    EACH_CHANNEL (own, feed->channels) {
        own->session = (enum feed_session)(own - feed->channels);
        if (feed_session_has_bridge(own->session))
            bridge_init(&own->bridge, feed_session_bridge_kind(own->session), wants);
        channel_init(&own->channel, &feed->output, on_event);
        own->channel.failure = failure;
        if (!feed->is_framework && feed_session_is_wanted(wants, own->session))
            own->channel.state = feed->is_reachable ? CHANNEL_WAITING : CHANNEL_FAILED;
    }
    /* An EventSource runs code of its own whenever a session starts or stops. */
    feed->channels[SESSION_RUNTIME].channel.renewable = can_be_renewed(target);
    feed->channels[SESSION_ALLOC].channel.renewable = can_be_renewed(target);
    event_feed_pump(feed);
    return feed;
}

void event_feed_destroy(struct event_feed *feed)
{
    etw_feed_remove(feed->etw, &feed->output);
    EACH_CHANNEL (own, feed->channels) {
        channel_stop(&own->channel);
        channel_close(&own->channel);
        free(own->remark);
        bridge_deinit(&own->bridge);
    }
    feed_readers_deinit(&feed->readers);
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

/* Events were lost, so whatever began by `until_ns` may have ended unseen. */
static void mark_gap(struct event_feed *feed, struct feed_channel *own, uint64_t until_ns)
{
    if (own->session == SESSION_RUNTIME)
        gc_events_forget_pause(&feed->readers.gcs);
    else if (own->session == SESSION_REQUESTS)
        request_events_mark_gap(&feed->readers.requests, until_ns);
    else if (own->session == SESSION_STATUS)
        outgoing_events_mark_gap(&feed->readers.outgoing, until_ns);
    else if (own->session == SESSION_SPECS)
        feed->readers.specs.whole_since_ns = until_ns;
}

static void read_channel(struct event_feed *feed, struct feed_channel *own, bool all)
{
    struct channel *channel = &own->channel;
    bool was_live = channel->state == CHANNEL_LIVE;
    uint64_t overflowed_before = channel->overflowed_at;
    if (channel_read(channel, all) || channel->overflowed_at != overflowed_before)
        mark_gap(feed, own, channel->latest_ns);
    allocation_events_send(&feed->readers.allocations, &feed->output);
    feed_note_overflow(own);
    if (was_live && channel->state == CHANNEL_WAITING) {
        feed->exiting |= channel->ended_cleanly;
        own->reopen_at = clock_now() + REOPEN_AFTER;
    }
    if (own->session == SESSION_REQUESTS && !feed->readers.requests.whole_since_ns)
        feed->readers.requests.whole_since_ns =
            channel->session.requested_ns -
            MIN(channel->session.requested_ns, feed->output.origin_ns);
}

/* Requests wait for what the bridge has to add, unless it has fallen far behind. */
static void settle_requests(struct event_feed *feed, bool final)
{
    struct channel *kestrel = &feed->channels[SESSION_REQUESTS].channel;
    struct channel *bridge = &feed->channels[SESSION_STATUS].channel;
    struct request_events *requests = &feed->readers.requests;
    bool is_live = bridge->state == CHANNEL_LIVE || bridge->state == CHANNEL_STOPPING;
    feed->output.flooded = clock_now() < bridge->flooded_at + SECOND;
    feed_readers_take_steps(&feed->readers, &feed->output,
                            is_live && !final ? bridge->ordered_ns : UINT64_MAX);
    feed->output.flooded = false;
    channel_count_dropped(bridge);
    requests->awaits_status = is_live || bridge->state == CHANNEL_ASKED;
    uint64_t lag_ns = is_live ? kestrel->known_ns - MIN(kestrel->known_ns, bridge->known_ns) : 0;
    request_events_settle(requests, &feed->output, kestrel->known_ns - MIN(lag_ns, LONGEST_LAG),
                          final);
    channel_count_dropped(kestrel);
}

static void settle(struct event_feed *feed, bool final)
{
    const struct channel *runtime = &feed->channels[SESSION_RUNTIME].channel;
    gc_events_settle(&feed->readers.gcs, &feed->output, final ? UINT64_MAX : runtime->ordered_ns,
                     runtime->known_ns, false);
    settle_requests(feed, final);
    spec_events_settle(&feed->readers.specs, feed->channels[SESSION_SPECS].channel.known_ns);
}

/* A command that meets a stuck GC would block the socket for every other tool, dumps included. */
static bool is_suspended(struct event_feed *feed)
{
    return feed->output.walker && managed_threads_suspender(&feed->output.walker->managed);
}

/* Opens the session, or replaces it if it is live. */
static void send_request(struct event_feed *feed, struct feed_channel *own)
{
    AUTO(session_request_release)
    struct session_request request =
        feed_session_request(feed->wants, own->session, &own->bridge, feed->runtime_major);
    if (own->session == SESSION_METERS)
        feed->readers.counters.meter_period = bridge_meter_period(&own->bridge);
    if (own->session == SESSION_STATUS)
        mark_gap(feed, own, clock_now() - feed->output.origin_ns);
    bool stacks = request.uses_stacks && feed->output.walker;
    struct session_options options = {request.providers, arrlenu(request.providers),
                                      request.buffer_mb,
                                      .no_stacks = !stacks && feed->runtime_major >= 9};
    if (own->channel.state == CHANNEL_LIVE)
        channel_renew(&own->channel, options);
    else
        channel_open(&own->channel, &feed->diagnostics, options);
}

static void open_channel(struct event_feed *feed, struct feed_channel *own)
{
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
        output_note(&feed->output, text);
        mark_gap(feed, own, clock_now() - feed->output.origin_ns);
    }
    send_request(feed, own);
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
        EACH_CHANNEL (own, feed->channels)
            own->table_changed = true;
}

static void update_bridge(struct event_feed *feed, struct feed_channel *own)
{
    struct channel *channel = &own->channel;
    struct bridge *bridge = &own->bridge;
    const char *name = feed_session_name(own->session);
    /* While we hold the Meters, some clients cannot have them. */
    if (bridge->kind == BRIDGE_METERS && !counter_events_need_meters(&feed->readers.counters)) {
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
        open_channel(feed, own);
}

void event_feed_rest(struct event_feed *feed, bool rests)
{
    feed->rests = rests;
}

bool event_feed_switch_allocations(struct event_feed *feed, bool on, struct error *err)
{
    struct channel *channel = &feed->channels[SESSION_ALLOC].channel;
    feed->spares_allocations = !on && !feed->wants->sources[SOURCE_ALLOC];
    if (!feed->is_reachable || channel->state == CHANNEL_FAILED)
        return error_set(err, "%s", channel->failure.message);
    if (feed->spares_allocations)
        channel_stop(channel);
    else if (channel->state == CHANNEL_UNUSED)
        channel->state = CHANNEL_WAITING;
    return true;
}

void event_feed_pump(struct event_feed *feed)
{
    if (feed->ending)
        return;
    session_guard_reassure();
    if (feed->rests)
        return;
    bool bridged = false;
    EACH_CHANNEL (own, feed->channels) {
        read_channel(feed, own, false);
        if (own->session == SESSION_ALLOC && feed->spares_allocations &&
            own->channel.state == CHANNEL_WAITING) {
            own->channel.state = CHANNEL_UNUSED;
            own->reopen_at = 0;
        }
        if (feed_session_has_bridge(own->session))
            bridged |= own->channel.state != CHANNEL_UNUSED;
        else if (own->channel.state == CHANNEL_WAITING)
            open_channel(feed, own);
        else if (channel_needs_renewal(&own->channel) && !is_suspended(feed))
            send_request(feed, own);
    }
    if (bridged)
        look_at_other_sessions(feed);
    EACH_CHANNEL (own, feed->channels)
        if (feed_session_has_bridge(own->session) && own->channel.state != CHANNEL_UNUSED)
            update_bridge(feed, own);
    if (feed->wants->sources[SOURCE_LOG] && !feed->readers.log_messages && !is_suspended(feed))
        log_route_update(&feed->readers.log_route, feed->output.walker);
    settle(feed, false);
    if (!feed->exiting)
        EACH_CHANNEL (own, feed->channels)
            feed_note_failure(own, &feed->diagnostics);
}

static bool needs_pumping(const struct channel *channel)
{
    return channel->state != CHANNEL_UNUSED && channel->state != CHANNEL_FAILED;
}

static bool is_flooded(const struct channel *channel)
{
    return clock_now() < channel->flooded_at + BUSY_SPAN;
}

uint64_t event_feed_pump_period(const struct event_feed *feed)
{
    uint64_t period = UINT64_MAX;
    for (size_t i = 0; i < SESSION_COUNT && !feed->rests; i++) {
        const struct channel *channel = &feed->channels[i].channel;
        if (needs_pumping(channel))
            period = MIN(period, is_flooded(channel) ? BUSY_PUMP_PERIOD : QUIET_PUMP_PERIOD);
    }
    return period;
}

bool event_feed_list_quiet_streams(const struct event_feed *feed, int **streams)
{
    for (size_t i = 0; i < SESSION_COUNT && !feed->rests; i++) {
        const struct channel *channel = &feed->channels[i].channel;
        if (!needs_pumping(channel))
            continue;
        if (channel->state != CHANNEL_LIVE || channel->backlog || channel->successor.stream >= 0 ||
            is_flooded(channel))
            return false;
        arrput(*streams, channel->session.stream);
    }
    return true;
}

static struct feed_progress progress_of(const struct event_feed *feed)
{
    return (struct feed_progress){feed->wants, feed->channels, &feed->readers, feed->ending};
}

struct source_health *event_feed_health(const struct event_feed *feed)
{
    struct feed_progress progress = progress_of(feed);
    struct source_health *all = feed->is_framework ? NULL : feed_health(&progress);
    etw_feed_health(feed->etw, &feed->output, &all);
    return all;
}

void event_feed_in_flight(struct event_feed *feed, uint64_t least_ns, struct sink *sink)
{
    if (feed->finished)
        return;
    request_events_in_flight(&feed->readers.requests, &feed->output, least_ns, sink);
    spec_events_in_flight(&feed->readers.specs, &feed->output, least_ns, sink);
    etw_feed_in_flight(feed->etw, &feed->output, least_ns, sink);
    feed->output.dropped = 0; /* these are sent again */
}

void event_feed_flush(struct event_feed *feed)
{
    if (feed->finished)
        return;
    const struct channel *runtime = &feed->channels[SESSION_RUNTIME].channel;
    struct event_output *output = &feed->output;
    gc_events_settle(&feed->readers.gcs, output, runtime->ordered_ns, runtime->known_ns, true);
    outgoing_events_in_flight(&feed->readers.outgoing, output,
                              feed->channels[SESSION_STATUS].channel.known_ns);
    event_feed_in_flight(feed, 0, output->sink);
    EACH_CHANNEL (own, feed->channels) {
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
    EACH_CHANNEL (own, feed->channels) {
        if (alive && feed_session_has_bridge(own->session) && own->session != SESSION_METERS &&
            arrlenu(own->bridge.others))
            feed_notice(own, NOTICE_DISARMED,
                        "As clrlens stops, the runtime switches the bridge for '%s' off for the "
                        "other tracing client too; restart that client to get those events again.",
                        feed_session_name(own->session));
        read_channel(feed, own, !alive);
        if (alive)
            channel_stop(&own->channel);
    }
}

/* False if nothing is left to wait for, or nothing came in time. */
static bool await_bytes(struct event_feed *feed, uint64_t deadline)
{
    int streams[SESSION_COUNT];
    size_t count = 0;
    EACH_CHANNEL (own, feed->channels)
        if (own->channel.session.stream >= 0)
            streams[count++] = own->channel.session.stream;
    return count && clock_now() < deadline &&
           streams_wait(streams, count, STOP_WITHIN) == STREAMS_READY;
}

void event_feed_finish(struct event_feed *feed)
{
    if (feed->finished)
        return;
    for (uint64_t deadline = clock_now() + SESSION_COUNT * STOP_WITHIN;
         await_bytes(feed, deadline);) {
        session_guard_reassure();
        EACH_CHANNEL (own, feed->channels)
            read_channel(feed, own, true);
    }
    EACH_CHANNEL (own, feed->channels)
        if (own->channel.ended_cleanly)
            own->channel.known_ns = MIN(clock_now() - feed->output.origin_ns, feed->output.end_ns);
    settle(feed, true);
    etw_feed_remove(feed->etw, &feed->output);
    event_feed_flush(feed);
    struct feed_progress progress = progress_of(feed);
    feed_note_silence(&progress, &feed->output);
    EACH_CHANNEL (own, feed->channels)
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
    EACH_CHANNEL (own, feed->channels)
        ARRAY_EACH (stack, own->channel.session.trace.blocks.stacks)
            stack->tag = 0;
}
