#include "events/feed_health.h"

#include "base/alloc.h"
#include "os/clock.h"

#define ANSWER_WITHIN (3 * SECOND)
#define REPORT_WITHIN (3 * SECOND)

#define SILENT_PROVIDER                                                                            \
    "its provider has sent nothing: it may be idle or not loaded yet, or its name may be "         \
    "misspelled (letter case counts)"
#define SILENT_LOG                                                                                 \
    "nothing has been logged, or the application's loggers bypass the EventSource logger, as "     \
    "with UseSerilog, CreateSlimBuilder or ClearProviders"
#define SILENT_COUNTER                                                                             \
    "no EventCounter or Meter of that name has reported: it may not exist yet, or its name may "   \
    "be misspelled (letter case counts)"

static bool is_taken(const struct feed_channel *channel)
{
    return channel->session == SESSION_METERS && channel->channel.state == CHANNEL_WAITING &&
           bridge_is_taken(&channel->bridge);
}

static bool is_unanswered(const struct feed_channel *own)
{
    const struct channel *channel = &own->channel;
    return (channel->state == CHANNEL_WAITING || channel->state == CHANNEL_ASKED) &&
           !is_taken(own) && clock_now() > channel->waiting_since + ANSWER_WITHIN;
}

void feed_note_failure(struct feed_channel *own, const struct diagnostics *diagnostics)
{
    struct channel *channel = &own->channel;
    if (channel->state == CHANNEL_FAILED) {
        feed_notice(own, NOTICE_FAILED, "Events of process %u cannot be recorded: %s.",
                    channel->output->pid, channel->failure.message);
    } else if (is_unanswered(own) && !(own->notices & NOTICE_UNANSWERED)) {
        diagnostics_unanswered(diagnostics, ANSWER_WITHIN, &channel->failure);
        feed_notice(own, NOTICE_UNANSWERED, "Events of process %u are missing for now: %s.",
                    channel->output->pid, channel->failure.message);
    }
}

static struct source_health health_of(const struct feed_progress *feed, enum feed_session session,
                                      const char *name, uint64_t reported)
{
    const struct feed_channel *own = &feed->channels[session];
    const struct channel *channel = &own->channel;
    struct source_health health = {name, SOURCE_LIVE, "", reported, .lost = channel->lost};
    bool disarmed = feed_session_has_bridge(session) && channel->first_live_at &&
                    (channel->state != CHANNEL_LIVE || own->bridge.disarmed_until);
    if (channel->state == CHANNEL_FAILED || is_unanswered(own)) {
        health.state = channel->state == CHANNEL_FAILED ? SOURCE_OFF : SOURCE_UNANSWERED;
        health.detail = channel->failure.message;
        return health;
    }
    if (is_taken(own) || (disarmed && !feed->ending))
        health.state = SOURCE_DISARMED;
    else if (channel->state != CHANNEL_LIVE && !(feed->ending && channel->first_live_at))
        health.state = SOURCE_STARTING;
    if (own->remark && own->notices & ~NOTICE_UNANSWERED)
        health.detail = own->remark;
    return health;
}

/* A source that needs two sessions is as well as the worse of them. */
static struct source_health worse(struct source_health first, struct source_health second)
{
    uint64_t lost = first.lost + second.lost;
    struct source_health health = first.state == SOURCE_LIVE ? second : first;
    health.lost = lost;
    return health;
}

static struct source_health unless_silent(struct source_health health,
                                          const struct feed_progress *feed,
                                          enum feed_session session, uint64_t seen,
                                          const char *explanation)
{
    bool overdue =
        feed->ending || clock_now() > feed->channels[session].channel.first_live_at + REPORT_WITHIN;
    if (health.state == SOURCE_LIVE && !seen && overdue) {
        health.state = SOURCE_SILENT;
        health.detail = explanation;
    }
    return health;
}

static struct source_health log_health(struct source_health health,
                                       const struct feed_progress *feed)
{
    const struct log_route *route = &feed->readers->log_route;
    if (route->obstacle && route->is_serving && health.state == SOURCE_LIVE && !health.reported) {
        health.state = SOURCE_SILENT;
        health.detail = route->obstacle;
    }
    const char *explanation = route->obstacle ? route->obstacle : SILENT_LOG;
    if (route->is_open)
        explanation = "nothing has been logged that passes the application's filters";
    return unless_silent(health, feed, SESSION_LOG, health.reported, explanation);
}

static struct source_health source_health(const struct feed_progress *feed,
                                          enum event_source source)
{
    const struct {
        enum feed_session session;
        uint64_t reported;
    } sources[SOURCE_COUNT] = {
        [SOURCE_GC] = {SESSION_RUNTIME, feed->readers->gcs.reported},
        [SOURCE_EXCEPTIONS] = {SESSION_RUNTIME, feed->readers->exceptions},
        [SOURCE_COUNTERS] = {SESSION_COUNTERS, feed->readers->counters.runtime_reported},
        [SOURCE_REQUESTS] = {SESSION_REQUESTS, feed->readers->requests.reported},
        [SOURCE_STATUS] = {SESSION_STATUS, feed->readers->requests.with_status},
        [SOURCE_LOG] = {SESSION_LOG, feed->readers->log_messages},
        [SOURCE_HTTP] = {SESSION_STATUS, feed->readers->outgoing.reported[OUTGOING_HTTP]},
        [SOURCE_SQL] = {SESSION_STATUS, feed->readers->outgoing.reported[OUTGOING_SQL]},
        [SOURCE_ALLOC] = {SESSION_ALLOC, feed->readers->allocations.reported},
    };
    const char *name = event_source_name(source);
    uint64_t reported = sources[source].reported;
    struct source_health health = health_of(feed, sources[source].session, name, reported);
    if (sources[source].session == SESSION_STATUS)
        return worse(health_of(feed, SESSION_REQUESTS, name, reported), health);
    /* Requests can do without the bridge, but the first ones should not have to. */
    if (source == SOURCE_REQUESTS && health.state == SOURCE_LIVE &&
        health_of(feed, SESSION_STATUS, name, reported).state == SOURCE_STARTING)
        health.state = SOURCE_STARTING;
    return source == SOURCE_LOG ? log_health(health, feed) : health;
}

struct source_health *feed_health(const struct feed_progress *feed)
{
    const struct event_wants *wants = feed->wants;
    struct source_health *all = NULL;
    for (enum event_source source = 0; source < SOURCE_COUNT; source++)
        if (wants->sources[source])
            arrput(all, source_health(feed, source));
    for (size_t i = 0; i < arrlenu(wants->specs); i++) {
        struct spec_counts counts = feed->readers->specs.counts[i];
        arrput(all,
               unless_silent(health_of(feed, SESSION_SPECS, wants->specs[i].text, counts.reported),
                             feed, SESSION_SPECS, counts.seen, SILENT_PROVIDER));
        arrlast(all).blind_spot = counts.blind_spot;
    }
    for (size_t i = 0; i < arrlenu(wants->counters); i++) {
        uint64_t reported = feed->readers->counters.reported[i];
        struct source_health plain =
            health_of(feed, SESSION_COUNTERS, wants->counters[i], reported);
        struct source_health meter = health_of(feed, SESSION_METERS, wants->counters[i], reported);
        struct source_health health =
            feed->readers->counters.plain >> i & 1 ? plain : worse(plain, meter);
        arrput(all, unless_silent(health, feed, SESSION_COUNTERS, reported, SILENT_COUNTER));
    }
    return all;
}

void feed_note_silence(const struct feed_progress *feed, struct event_output *output)
{
    AUTO(array_release) struct source_health *all = feed_health(feed);
    ARRAY_EACH (health, all) {
        if (health->state != SOURCE_SILENT)
            continue;
        AUTO(heap_release)
        char *text = xasprintf("Nothing came for '%s': %s.", health->name, health->detail);
        output_note(output, text);
    }
}
