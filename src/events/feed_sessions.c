#include "base/alloc.h"
#include "base/text.h"
#include "base/utf16.h"
#include "events/feed_state.h"
#include "nettrace/runtime_events.h"

/* What the target may hold for all of our sessions together, in a flood: see renewal.h. */
enum { BUFFERS_MB = 9, LARGEST_BUFFER_MB = 6 };

/* With this keyword, an EventSource's Start and Stop share an activity across awaits. */
static const struct event_provider activities = {"System.Threading.Tasks.TplEventSource", 0x80,
                                                 LEVEL_INFORMATIONAL, NULL};

static const struct {
    const char *name;
    unsigned buffer_weight;
    bool stacks;
} sessions[SESSION_COUNT] = {
    [SESSION_RUNTIME] = {"runtime", 2, true},    [SESSION_SPECS] = {"events", 3, true},
    [SESSION_REQUESTS] = {"requests", 6, false}, [SESSION_COUNTERS] = {"counters", 0, false},
    [SESSION_STATUS] = {"status", 4, false},     [SESSION_LOG] = {"log", 2, true},
    [SESSION_METERS] = {"meters", 0, false},
};

const char *feed_session_name(enum feed_session session)
{
    return sessions[session].name;
}

bool feed_session_is_wanted(const struct event_wants *wants, enum feed_session session)
{
    const bool *sources = wants->sources;
    const bool wanted[SESSION_COUNT] = {
        /* The others are found by way of this one. */
        [SESSION_RUNTIME] = sources[SOURCE_GC] || sources[SOURCE_EXCEPTIONS] ||
                            sources[SOURCE_STATUS] || sources[SOURCE_LOG] || wants->counters,
        [SESSION_SPECS] = wants->specs,
        [SESSION_REQUESTS] = sources[SOURCE_REQUESTS] || sources[SOURCE_STATUS],
        [SESSION_COUNTERS] = sources[SOURCE_COUNTERS] || wants->counters,
        [SESSION_STATUS] = sources[SOURCE_STATUS],
        [SESSION_LOG] = sources[SOURCE_LOG],
        [SESSION_METERS] = wants->counters,
    };
    return wanted[session];
}

/* Each has 1 MB, and a share of what is left. */
static uint32_t buffer_mb(const struct event_wants *wants, enum feed_session session)
{
    unsigned spare = BUFFERS_MB, weights = 0;
    for (enum feed_session other = 0; other < SESSION_COUNT; other++) {
        spare -= feed_session_is_wanted(wants, other);
        weights += feed_session_is_wanted(wants, other) * sessions[other].buffer_weight;
    }
    return MIN(1 + spare * sessions[session].buffer_weight / MAX(weights, 1), LARGEST_BUFFER_MB);
}

/* A session can name a provider only once. */
static void add_provider(struct event_provider **providers, struct event_provider more)
{
    ARRAY_EACH (known, *providers) {
        if (strcmp(known->name, more.name) != 0)
            continue;
        known->keywords |= more.keywords;
        known->level = MAX(known->level, more.level);
        known->arguments = more.arguments ? more.arguments : known->arguments;
        return;
    }
    arrput(*providers, more);
}

static void add_runtime(struct event_provider **providers, const bool *sources)
{
    add_provider(providers, (struct event_provider){PROVIDER_ANCHOR, 0, LEVEL_CRITICAL, NULL});
    if (sources[SOURCE_GC])
        add_provider(providers, (struct event_provider){PROVIDER_RUNTIME, KEYWORD_GC,
                                                        LEVEL_INFORMATIONAL, NULL});
    if (sources[SOURCE_EXCEPTIONS])
        add_provider(providers, (struct event_provider){PROVIDER_RUNTIME, KEYWORD_EXCEPTION,
                                                        LEVEL_ERROR, NULL});
}

static void add_specs(struct event_provider **providers, const struct event_spec *specs)
{
    ARRAY_EACH (spec, specs) {
        add_provider(providers, (struct event_provider){spec->provider, spec->keywords, spec->level,
                                                        spec->arguments});
        if (spec->pairs && strcmp(spec->provider, PROVIDER_RUNTIME) != 0)
            add_provider(providers, activities);
    }
}

/* `names` keeps the providers' names. */
static void add_counters(struct event_provider **providers, const struct event_wants *wants,
                         char ***names)
{
    if (wants->sources[SOURCE_COUNTERS])
        arrput(*names, xstrdup(PROVIDER_RUNTIME_COUNTERS));
    ARRAY_EACH (counter, wants->counters)
        arrput(*names, xasprintf("%.*s", (int)strcspn(*counter, "/"), *counter));
    ARRAY_EACH (name, *names)
        add_provider(providers, (struct event_provider){*name, 0, LEVEL_CRITICAL,
                                                        "EventCounterIntervalSec=1"});
}

void feed_session_open(struct feed_channel *channel)
{
    struct event_feed *feed = channel->feed;
    const struct event_wants *wants = feed->wants;
    AUTO(array_release) struct event_provider *providers = NULL;
    AUTO(array_release) char **names = NULL;
    if (channel->session == SESSION_RUNTIME)
        add_runtime(&providers, wants->sources);
    else if (channel->session == SESSION_SPECS)
        add_specs(&providers, wants->specs);
    else if (channel->session == SESSION_REQUESTS)
        add_provider(&providers,
                     (struct event_provider){PROVIDER_KESTREL, 0, LEVEL_INFORMATIONAL, NULL});
    else if (channel->session == SESSION_COUNTERS)
        add_counters(&providers, wants, &names);
    else
        add_provider(&providers, bridge_arm(&feed->bridges[channel->session - SESSION_STATUS],
                                            wants->counters));
    if (channel->session == SESSION_METERS)
        feed->counters.meter_period = bridge_meter_period(&feed->bridges[BRIDGE_METERS]);

    bool stacks = sessions[channel->session].stacks && feed->output.walker;
    struct session_options options = {providers, arrlenu(providers),
                                      buffer_mb(wants, channel->session),
                                      .no_stacks = !stacks && feed->runtime_major >= 9};
    if (channel->channel.state == CHANNEL_LIVE)
        channel_renew(&channel->channel, options);
    else
        channel_open(&channel->channel, &feed->diagnostics, options);
    ARRAY_EACH (name, names)
        free(*name);
}

static void send_exception(struct event_feed *feed, const struct nettrace_event *event)
{
    struct event_output *output = &feed->output;
    if (!output_has_room(output))
        return;
    struct cursor in = event->payload;
    struct exception exception = {event->time_ns, output->pid,
                                  .tid = output_tid(output, event->tid)};
    exception.type = output_utf16(output, &in);
    exception.message = output_utf16(output, &in);
    exception.stack = output_event_stack(output, event);
    SINK_PUT(output->sink, RECORD_EXCEPTION, .exception = exception);
    feed->exceptions++;
}

/* level:4 factory:4 category id:4 name message */
static void send_log_message(struct event_feed *feed, const struct nettrace_event *event)
{
    static const char *const levels[] = {"trace",   "debug", "information",
                                         "warning", "error", "critical"};
    struct event_output *output = &feed->output;
    if (strcmp(event->type->name, "FormattedMessage") != 0 || !output_has_room(output))
        return;
    struct cursor in = event->payload;
    uint32_t level = cursor_u32(&in);
    struct log_message log = {event->time_ns, output->pid, .tid = output_tid(output, event->tid)};
    log.level = output_string(output, levels[MIN(level, COUNT_OF(levels) - 1)]);
    cursor_u32(&in);
    log.category = output_utf16(output, &in);
    cursor_u32(&in);
    cursor_utf16(&in);
    log.message = output_utf16(output, &in);
    log.stack = output_event_stack(output, event);
    SINK_PUT(output->sink, RECORD_LOG, .log = log);
    feed->log_messages++;
}

static void on_meter_event(struct feed_channel *channel, const struct nettrace_event *event)
{
    const char *name = event->type->name;
    struct cursor in = event->payload;
    bool exclusive = strcmp(name, "MultipleSessionsNotSupportedError") == 0;
    AUTO(heap_release) char *holder = exclusive ? cursor_utf16_text(&in) : NULL;
    if (holder && strcmp(holder, "SHARED") != 0)
        bridge_refuse(&channel->feed->bridges[BRIDGE_METERS]);
    else if (text_starts_with(name, "MultipleSessions"))
        feed_notice(
            channel, NOTICE_REFUSED_OTHER,
            "The runtime refused Meters to another tracing client while clrlens had them. "
            "A client must be able to share them, as 'dotnet-counters monitor' is and "
            "'dotnet-counters collect' is not, and must keep its default period and limits.");
    else if (text_ends_with(name, "LimitReached"))
        feed_notice(channel, NOTICE_LIMIT,
                    "Some series of Meters are missing: the runtime follows a limited number, by "
                    "default 1000, of which 10 may be histograms.");
    counter_events_add_meter(&channel->feed->counters, &channel->feed->output, event);
}

void feed_session_on_event(struct channel *channel, const struct nettrace_event *event)
{
    struct feed_channel *own = (struct feed_channel *)channel;
    struct event_feed *feed = own->feed;
    struct event_output *output = &feed->output;
    switch (own->session) {
    case SESSION_RUNTIME:
        if (strcmp(event->type->provider, PROVIDER_RUNTIME) != 0)
            break;
        if (event->type->id == RUNTIME_EXCEPTION)
            send_exception(feed, event);
        else
            gc_events_add(&feed->gcs, output, event);
        break;
    case SESSION_SPECS:
        spec_events_add(&feed->specs, output, event);
        break;
    case SESSION_REQUESTS:
        request_events_add(&feed->requests, output, event);
        break;
    case SESSION_COUNTERS:
        counter_events_add(&feed->counters, output, event);
        break;
    case SESSION_STATUS:
        if (strcmp(event->type->name, "Event") == 0)
            request_events_add_status(&feed->requests, output, event);
        break;
    case SESSION_LOG:
        send_log_message(feed, event);
        break;
    case SESSION_METERS:
        on_meter_event(own, event);
        break;
    case SESSION_COUNT:
        break;
    }
}
