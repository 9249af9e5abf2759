#include "events/feed_sessions.h"

#include "base/alloc.h"
#include "events/allocation_events.h"
#include "events/counter_events.h"
#include "events/request_events.h"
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
    [SESSION_REQUESTS] = {"requests", 4, false}, [SESSION_COUNTERS] = {"counters", 0, false},
    [SESSION_STATUS] = {"status", 6, false},     [SESSION_LOG] = {"log", 2, true},
    [SESSION_METERS] = {"meters", 0, false},     [SESSION_ALLOC] = {"alloc", 4, true},
};

const char *feed_session_name(enum feed_session session)
{
    return sessions[session].name;
}

static bool has_outgoing(const struct event_wants *wants)
{
    return wants->sources[SOURCE_HTTP] || wants->sources[SOURCE_SQL];
}

bool feed_session_is_wanted(const struct event_wants *wants, enum feed_session session)
{
    const bool *sources = wants->sources;
    bool requests = sources[SOURCE_REQUESTS] || sources[SOURCE_STATUS] || has_outgoing(wants);
    const bool wanted[SESSION_COUNT] = {
        /* The others are found by way of this one. */
        [SESSION_RUNTIME] = sources[SOURCE_GC] || sources[SOURCE_EXCEPTIONS] || requests ||
                            sources[SOURCE_LOG] || wants->counters,
        [SESSION_SPECS] = wants->specs,
        [SESSION_REQUESTS] = requests,
        [SESSION_COUNTERS] = sources[SOURCE_COUNTERS] || wants->counters,
        [SESSION_ALLOC] = sources[SOURCE_ALLOC],
        [SESSION_STATUS] = requests,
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

struct session_request feed_session_request(const struct event_wants *wants,
                                            enum feed_session session, struct bridge *bridge,
                                            unsigned runtime_major)
{
    struct session_request request = {.buffer_mb = buffer_mb(wants, session),
                                      .uses_stacks = sessions[session].stacks};
    request.uses_stacks |= session == SESSION_STATUS && has_outgoing(wants);
    if (session == SESSION_RUNTIME)
        add_runtime(&request.providers, wants->sources);
    else if (session == SESSION_SPECS)
        add_specs(&request.providers, wants->specs);
    else if (session == SESSION_REQUESTS)
        add_provider(&request.providers,
                     (struct event_provider){PROVIDER_KESTREL, 0, LEVEL_INFORMATIONAL, NULL});
    else if (session == SESSION_COUNTERS)
        add_counters(&request.providers, wants, &request.names);
    else if (session == SESSION_ALLOC)
        add_provider(&request.providers, allocation_events_provider(runtime_major));
    else
        add_provider(&request.providers, bridge_arm(bridge, wants->counters));
    return request;
}

void session_request_release(struct session_request *request)
{
    ARRAY_EACH (name, request->names)
        free(*name);
    arrfree(request->names);
    arrfree(request->providers);
}
