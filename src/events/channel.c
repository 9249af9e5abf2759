#include "events/channel.h"

#include "base/alloc.h"
#include "os/clock.h"

/* Reading may take one part in this of a core. What does not fit, the runtime drops and counts. */
enum { TIME_SHARE = 4, MOST_FINAL_READS = 256, LARGE_READ = 60 << 10 };
#define LONGEST_TURN ((int64_t)(4 * MILLISECOND))

/* The runtime sends what it has, thread by thread, then sleeps for 100 ms. */
#define BETWEEN_BATCHES (15 * MILLISECOND)
#define LATEST_ARRIVAL (130 * MILLISECOND)

/* A session that was told to end, and is silent for this long, is left for its successor. */
#define LONGEST_HANDOVER (2 * SECOND)

static void deliver(struct nettrace_listener *self, const struct nettrace_event *raw)
{
    struct channel *channel = (struct channel *)self;
    struct nettrace_event event = *raw;
    uint64_t time = event_session_time(&channel->session, raw);
    if (channel->renewable) {
        bool overlaps = channel->successor.stream >= 0 && time >= channel->successor.requested_ns;
        session_load_add(&channel->load, raw, time, clock_now(), overlaps);
    }
    if (session_load_had(&channel->earlier_load, raw, time))
        return;
    event.time_ns = time - MIN(time, channel->output->origin_ns);
    if (event.time_ns > channel->output->end_ns)
        return;
    channel->latest_ns = MAX(channel->latest_ns, event.time_ns);
    if (event.sorted)
        channel->ordered_ns = MAX(channel->ordered_ns, event.time_ns);
    channel->on_event(channel, &event);
}

void channel_init(struct channel *channel, struct event_output *output,
                  void (*on_event)(struct channel *self, const struct nettrace_event *event))
{
    *channel = (struct channel){
        .listener = {deliver},
        .on_event = on_event,
        .output = output,
        .session = EVENT_SESSION_NONE,
        .successor = EVENT_SESSION_NONE,
        .waiting_since = clock_now(),
    };
}

void channel_open(struct channel *channel, const struct diagnostics *diagnostics,
                  struct session_options options)
{
    channel->flood_buffer_mb = options.buffer_mb;
    if (channel->renewable)
        options.buffer_mb = ROOMY_BUFFER_MB;
    channel->lost_in_session = 0;
    channel->state = CHANNEL_ASKED;
    if (event_session_open(&channel->session, diagnostics, &options, &channel->listener,
                           &channel->failure))
        return;
    channel_close(channel);
    channel->state = CHANNEL_FAILED;
}

static bool is_churning(struct channel *channel)
{
    return session_load_is_churning(&channel->load, channel->session.diagnostics->process);
}

static bool is_flooded(const struct channel *channel)
{
    return session_load_exceeds(&channel->load, channel->flood_buffer_mb);
}

bool channel_needs_renewal(struct channel *channel)
{
    const struct event_session *session = &channel->session;
    if (!channel->renewable || channel->state != CHANNEL_LIVE || channel->successor.stream >= 0)
        return false;
    if (session->buffer_mb > channel->flood_buffer_mb && is_flooded(channel))
        return true;
    return is_churning(channel) &&
           (!session->trace.expects_version_3 || session_load_is_costly(&channel->load));
}

static void drop_successor(struct channel *channel)
{
    event_session_close(&channel->successor);
    channel->successor = EVENT_SESSION_NONE;
}

/* The session that there is goes on. */
static void give_up_renewal(struct channel *channel)
{
    drop_successor(channel);
    channel->renewable = false;
}

void channel_renew(struct channel *channel, struct session_options options)
{
    const struct event_session *session = &channel->session;
    options.version_3 = session->trace.expects_version_3 || is_churning(channel);
    if (!is_flooded(channel))
        options.buffer_mb = ROOMY_BUFFER_MB;
    struct error ignored;
    if (!event_session_open(&channel->successor, session->diagnostics, &options, &channel->listener,
                            &ignored))
        give_up_renewal(channel);
}

/* Ends the session once its successor has been accepted. */
static void await_successor(struct channel *channel)
{
    struct event_session *successor = &channel->successor;
    if (successor->stream < 0 || successor->accepted_ns)
        return;
    struct error ignored;
    bool failed;
    event_session_read_once(successor, &failed, &ignored);
    if (!failed && !successor->accepted_ns)
        return;
    if (failed || !event_session_request_stop(&channel->session, &ignored))
        give_up_renewal(channel);
    else
        event_session_guard(successor);
}

static bool successor_is_due(const struct channel *channel, uint64_t now)
{
    uint64_t accepted = channel->successor.accepted_ns;
    return accepted && (channel->session.stream < 0 ||
                        now > MAX(accepted, channel->bytes_at) + LONGEST_HANDOVER);
}

static void take_successor(struct channel *channel)
{
    event_session_close(&channel->session);
    channel->session = channel->successor;
    channel->successor = EVENT_SESSION_NONE;
    session_load_deinit(&channel->earlier_load);
    channel->earlier_load = channel->load;
    channel->earlier_load.stopped_at = channel->session.accepted_ns;
    channel->load = (struct session_load){0};
    channel->lost_in_session = 0;
}

static void check_overflow(struct channel *channel, uint64_t now)
{
    const struct event_session *session = &channel->session;
    if (channel->renewable && session_load_take_overflow(&channel->load, session->buffer_mb) &&
        (session->trace.expects_version_3 || is_churning(channel)))
        channel->overflowed_at = channel->lost_at = now;
}

/* False if the session failed. */
static bool read_within_share(struct channel *channel, uint64_t now, bool all)
{
    int64_t earned = (int64_t)((now - channel->credited_at) / TIME_SHARE);
    channel->credit = MIN(channel->credit + earned, LONGEST_TURN);
    channel->credited_at = now;
    bool failed = false;
    uint64_t began = 0;
    for (int reads = 0; !failed && (all ? reads < MOST_FINAL_READS : channel->credit > 0);
         reads++) {
        /* A quiet session, which is the usual kind, does not pay for the clock. */
        if (!began && channel->backlog)
            began = clock_thread_cpu();
        size_t size = event_session_read_once(&channel->session, &failed, &channel->failure);
        channel->backlog = size;
        if (size >= LARGE_READ)
            channel->flooded_at = now;
        if (!channel->backlog)
            break;
        channel->bytes_at = now;
        uint64_t spent_until = clock_thread_cpu();
        channel->credit -= began ? (int64_t)(spent_until - began) : 0;
        began = spent_until;
    }
    return !failed;
}

static void advance(struct channel *channel, uint64_t now)
{
    const struct event_output *output = channel->output;
    bool withheld = channel->backlog || channel->successor.accepted_ns;
    if (!withheld && now > channel->bytes_at + BETWEEN_BATCHES) {
        channel->ordered_ns = channel->latest_ns;
        uint64_t arrived_ns = now - MIN(now, output->origin_ns + LATEST_ARRIVAL);
        channel->known_ns = MAX(channel->known_ns, MIN(arrived_ns, output->end_ns));
    }
    channel->known_ns = MAX(channel->known_ns, channel->ordered_ns);
}

void channel_count_dropped(struct channel *channel)
{
    channel->lost += channel->output->dropped;
    channel->output->dropped = 0;
}

/* Returns how many more events are known to be lost. */
static uint64_t read_session(struct channel *channel, uint64_t now, bool all, bool *read)
{
    struct event_session *session = &channel->session;
    channel->output->flooded = now < channel->flooded_at + SECOND;
    *read = read_within_share(channel, now, all);
    channel->output->flooded = false;
    if (channel->state == CHANNEL_ASKED && session->accepted_ns && session->stream >= 0) {
        channel->state = CHANNEL_LIVE;
        channel->first_live_at = channel->first_live_at ? channel->first_live_at : now;
        event_session_guard(session);
    }
    advance(channel, now);
    uint64_t lost = session->trace.blocks.events_lost - channel->lost_in_session;
    channel->lost_in_session = session->trace.blocks.events_lost;
    channel->lost += lost;
    channel_count_dropped(channel);
    channel->lost_at = lost ? now : channel->lost_at;
    check_overflow(channel, now);
    return lost;
}

uint64_t channel_read(struct channel *channel, bool all)
{
    struct event_session *session = &channel->session;
    if (session->stream < 0)
        return 0;
    uint64_t now = clock_now();
    await_successor(channel);
    bool read;
    uint64_t lost = read_session(channel, now, all, &read);
    if (successor_is_due(channel, now)) {
        take_successor(channel);
        lost += read_session(channel, now, all, &read);
    }
    if (session->stream < 0) {
        channel->ended_cleanly = session->trace.ended;
        channel_close(channel);
        channel->state = read ? CHANNEL_WAITING : CHANNEL_FAILED;
    }
    return lost;
}

void channel_stop(struct channel *channel)
{
    if (!channel->successor.accepted_ns ||
        !event_session_request_stop(&channel->successor, &channel->failure))
        drop_successor(channel);
    if (channel->state == CHANNEL_LIVE &&
        event_session_request_stop(&channel->session, &channel->failure))
        channel->state = CHANNEL_STOPPING;
    else if (channel->state == CHANNEL_LIVE || channel->state == CHANNEL_ASKED)
        channel_close(channel);
}

void channel_close(struct channel *channel)
{
    event_session_close(&channel->session);
    channel->session = EVENT_SESSION_NONE;
    drop_successor(channel);
    session_load_deinit(&channel->load);
    session_load_deinit(&channel->earlier_load);
    channel->state = CHANNEL_WAITING;
    channel->waiting_since = clock_now();
    channel->ordered_ns = channel->latest_ns;
    channel->backlog = false;
}
