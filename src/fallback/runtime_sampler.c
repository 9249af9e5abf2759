/* Two sessions run. The first carries samples, and announces code as it is compiled or entered.
 * The second is stopped at once, only for its rundown of the code that was there before. So no
 * name depends on how the recording ends. */
#include "fallback/runtime_sampler.h"

#include "base/alloc.h"
#include "fallback/held_samples.h"
#include "ipc/event_session.h"
#include "nettrace/runtime_events.h"
#include "os/clock.h"
#include "os/session_guard.h"
#include "os/stream.h"

#define ANSWER_WITHIN (3 * SECOND)
#define STOP_WITHIN (2 * SECOND)
#define RUNDOWN_WITHIN (20 * SECOND)

enum {
    SAMPLE_BUFFER_MB = 16,
    RUNDOWN_BUFFER_MB = 256,
    /* Code that comes and goes would fill any table: past this growth it is listed afresh. */
    MOST_CODE_GROWTH = 32 << 20,
    MOST_CODE_BYTES = 256 << 20,
};

struct runtime_sampler {
    struct nettrace_listener sampling_listener, rundown_listener;
    struct diagnostics diagnostics;
    struct event_session sampling, rundown;
    struct traced_code code;
    struct held_samples held;
    uint64_t origin_ns;
    uint64_t settled_ns; /* every earlier event has arrived */
    uint64_t end_ns;     /* later samples are not wanted */
    uint64_t rundown_deadline, events_lost_sent;
    size_t listed_bytes; /* of `code` after its rundown */
    bool noted, rundown_failed;
    struct error failure;
};

/* Gives an event our process id and the capture's clock, which shows 0 for all before it began. */
static struct nettrace_event localised(const struct runtime_sampler *sampler,
                                       const struct event_session *session,
                                       const struct nettrace_event *event)
{
    struct nettrace_event own = *event;
    uint64_t time = event_session_time(session, event);
    uint64_t origin = sampler->origin_ns ? sampler->origin_ns : sampler->sampling.accepted_ns;
    own.time_ns = time - MIN(origin, time);
    own.pid = (uint32_t)sampler->diagnostics.process->pid;
    return own;
}

static void learn(struct runtime_sampler *sampler, const struct nettrace_event *event)
{
    if (traced_code_bytes(&sampler->code) < MOST_CODE_BYTES)
        traced_code_learn(&sampler->code, event);
}

static void on_sampling_event(struct nettrace_listener *self, const struct nettrace_event *raw)
{
    struct runtime_sampler *sampler = (struct runtime_sampler *)self;
    struct nettrace_event event = localised(sampler, &sampler->sampling, raw);
    if (event.sorted)
        sampler->settled_ns = event.time_ns;
    if (event_kind(&event) != EVENT_SAMPLE)
        learn(sampler, &event);
    else if (event.time_ns && event.time_ns < sampler->end_ns)
        held_samples_add(&sampler->held, &event);
}

static void on_rundown_event(struct nettrace_listener *self, const struct nettrace_event *raw)
{
    struct runtime_sampler *sampler =
        (void *)((char *)self - offsetof(struct runtime_sampler, rundown_listener));
    struct nettrace_event event = localised(sampler, &sampler->rundown, raw);
    learn(sampler, &event);
}

static void end_rundown(struct runtime_sampler *sampler)
{
    sampler->code.complete &= !sampler->rundown.trace.blocks.events_lost;
    sampler->rundown_failed = !sampler->code.complete;
    sampler->listed_bytes = traced_code_bytes(&sampler->code);
    sampler->rundown_deadline = 0;
    event_session_close(&sampler->rundown);
}

static void begin_rundown(struct runtime_sampler *sampler)
{
    /* A session must have a provider; nothing writes to this one. */
    static const struct event_provider nobody = {"clrlens-rundown", 0, LEVEL_INFORMATIONAL, NULL};
    static const struct session_options options = {&nobody, 1, RUNDOWN_BUFFER_MB, .rundown = true};
    traced_code_deinit(&sampler->code);
    traced_code_init(&sampler->code);
    sampler->code.process = sampler->diagnostics.process;
    sampler->rundown_deadline = clock_now() + RUNDOWN_WITHIN;
    struct error ignored;
    if (!event_session_open(&sampler->rundown, &sampler->diagnostics, &options,
                            &sampler->rundown_listener, &ignored))
        end_rundown(sampler);
}

static void read_sessions(struct runtime_sampler *sampler)
{
    session_guard_reassure();
    event_session_read(&sampler->sampling, &sampler->failure);
    held_samples_identify(&sampler->held);
    if (!sampler->rundown_deadline)
        return;
    struct error ignored;
    if (!event_session_read(&sampler->rundown, &ignored) ||
        !event_session_request_stop(&sampler->rundown, &ignored) || sampler->rundown.stream < 0 ||
        clock_now() > sampler->rundown_deadline)
        end_rundown(sampler);
}

typedef bool condition(const struct runtime_sampler *sampler);

/* Reads until the condition holds or the time is up. False if a signal came first. */
static bool read_until(struct runtime_sampler *sampler, condition *holds, uint64_t deadline)
{
    for (;;) {
        read_sessions(sampler);
        uint64_t now = clock_now();
        if (holds(sampler) || now >= deadline)
            return true;
        const int streams[] = {sampler->sampling.stream, sampler->rundown.stream};
        if (streams_wait(streams, COUNT_OF(streams), deadline - now) == STREAMS_INTERRUPTED)
            return false;
    }
}

static bool is_answered(const struct runtime_sampler *sampler)
{
    return sampler->sampling.accepted_ns || sampler->sampling.stream < 0;
}

static bool is_over(const struct runtime_sampler *sampler)
{
    return sampler->sampling.stream < 0 && !sampler->rundown_deadline;
}

static bool has_samples(const struct runtime_sampler *sampler)
{
    return sampler->held.next_tick || sampler->sampling.stream < 0;
}

static bool has_names(const struct runtime_sampler *sampler)
{
    return !sampler->rundown_deadline;
}

static bool begin_sampling(struct runtime_sampler *sampler, struct error *err)
{
    static const struct event_provider providers[] = {
        {PROVIDER_SAMPLER, 0, LEVEL_INFORMATIONAL, NULL},
        {PROVIDER_RUNTIME, KEYWORD_LOADER | KEYWORD_JIT | KEYWORD_PRECOMPILED, LEVEL_VERBOSE, NULL},
    };
    static const struct session_options options = {providers, COUNT_OF(providers), SAMPLE_BUFFER_MB,
                                                   .rundown = false};
    if (!event_session_open(&sampler->sampling, &sampler->diagnostics, &options,
                            &sampler->sampling_listener, err))
        return false;
    if (!read_until(sampler, is_answered, clock_now() + ANSWER_WITHIN))
        return error_set(err, "interrupted while waiting for its runtime to answer");
    if (*sampler->failure.message)
        return error_set(err, "%s", sampler->failure.message);
    if (!sampler->sampling.accepted_ns)
        return diagnostics_unanswered(&sampler->diagnostics, ANSWER_WITHIN, err);
    if (sampler->sampling.stream >= 0)
        event_session_guard(&sampler->sampling);
    begin_rundown(sampler);
    return true;
}

struct runtime_sampler *runtime_sampler_start(const struct process *process, uint64_t origin_ns,
                                              uint64_t interval_ns, struct error *err)
{
    struct runtime_sampler *sampler = xcalloc(1, sizeof *sampler);
    *sampler = (struct runtime_sampler){
        .sampling_listener = {on_sampling_event},
        .rundown_listener = {on_rundown_event},
        .sampling = EVENT_SESSION_NONE,
        .rundown = EVENT_SESSION_NONE,
        .origin_ns = origin_ns,
        .end_ns = UINT64_MAX,
    };
    traced_code_init(&sampler->code);
    held_samples_init(&sampler->held, process, interval_ns);
    if (!diagnostics_open(&sampler->diagnostics, process, err) || !begin_sampling(sampler, err))
        runtime_sampler_release(&sampler);
    return sampler;
}

bool runtime_sampler_pump(struct runtime_sampler *sampler)
{
    read_sessions(sampler);
    return !is_over(sampler);
}

bool runtime_sampler_broke_off(const struct runtime_sampler *sampler)
{
    return sampler->held.next_tick && !sampler->sampling.trace.ended && !*sampler->failure.message;
}

void runtime_sampler_continue(struct runtime_sampler *sampler,
                              const struct runtime_sampler *earlier)
{
    sampler->noted = earlier->noted;
    sampler->held.next_tick = earlier->held.next_tick;
}

static void send_loss(const struct runtime_sampler *sampler, struct tables *tables,
                      struct sink *sink, const char *source, uint64_t count)
{
    if (count)
        SINK_PUT(sink, RECORD_LOST,
                 .lost = {sampler->settled_ns, count, (uint32_t)sampler->diagnostics.process->pid,
                          tables_add_string(tables, source)});
}

static void send_note(const struct runtime_sampler *sampler, struct tables *tables,
                      struct sink *sink, const char *text)
{
    SINK_PUT(sink, RECORD_NOTE,
             .note = {sampler->noted ? sampler->settled_ns : 0,
                      (uint32_t)sampler->diagnostics.process->pid,
                      tables_add_string(tables, text)});
}

void runtime_sampler_flush(struct runtime_sampler *sampler, struct tables *tables,
                           struct sink *sink)
{
    if (!sampler->noted)
        send_note(sampler, tables, sink,
                  RUNTIME_SAMPLER_LIMITS " While it runs, it pauses every managed thread about "
                                         "1,000 times a second, which can halve the throughput of "
                                         "a process with many threads. It gives no findings.");
    sampler->noted = true;
    if (!has_names(sampler))
        return;
    if (sampler->rundown_failed)
        send_note(sampler, tables, sink,
                  "The runtime did not finish listing its code, so some frames are unknown.");
    sampler->rundown_failed = false;

    uint64_t events_lost = sampler->sampling.trace.blocks.events_lost;
    /* What was lost may have announced code, and without it a neighbour's name would be taken. */
    sampler->code.complete &= events_lost == sampler->events_lost_sent;
    struct held_samples *held = &sampler->held;
    held_samples_send(held, is_over(sampler) ? UINT64_MAX : sampler->settled_ns, &sampler->code,
                      tables, sink);
    send_loss(sampler, tables, sink, "events", events_lost - sampler->events_lost_sent);
    send_loss(sampler, tables, sink, "intervals", held->intervals_lost);
    send_loss(sampler, tables, sink, "samples", held->samples_lost);
    held->intervals_lost = held->samples_lost = 0;
    sampler->events_lost_sent = events_lost;
    if (!is_over(sampler) &&
        traced_code_bytes(&sampler->code) > sampler->listed_bytes + MOST_CODE_GROWTH)
        begin_rundown(sampler);
}

void runtime_sampler_stop(struct runtime_sampler *sampler, uint64_t end_ns)
{
    sampler->end_ns = end_ns;
    struct error ignored;
    if (event_session_request_stop(&sampler->sampling, &ignored))
        read_until(sampler, is_over, clock_now() + STOP_WITHIN);
    event_session_close(&sampler->sampling);
    if (!has_names(sampler))
        end_rundown(sampler);
}

void runtime_sampler_release(struct runtime_sampler **sampler)
{
    if (!*sampler)
        return;
    event_session_close(&(*sampler)->sampling);
    event_session_close(&(*sampler)->rundown);
    diagnostics_close(&(*sampler)->diagnostics);
    traced_code_deinit(&(*sampler)->code);
    held_samples_deinit(&(*sampler)->held);
    free(*sampler);
    *sampler = NULL;
}

bool runtime_sampler_snapshot(const struct process *process, struct tables *tables,
                              struct sink *sink, struct error *err)
{
    /* All of the session falls into one interval. */
    AUTO(runtime_sampler_release)
    struct runtime_sampler *sampler = runtime_sampler_start(process, 0, UINT64_MAX, err);
    if (!sampler)
        return false;
    if (!read_until(sampler, has_samples, clock_now() + ANSWER_WITHIN))
        return error_set(err, "interrupted while waiting for its runtime's samples");
    if (!sampler->held.next_tick)
        return process_alive(process)
                   ? diagnostics_unanswered(&sampler->diagnostics, ANSWER_WITHIN, err)
                   : error_set(err, "it has ended");
    struct error ignored;
    event_session_request_stop(&sampler->sampling, &ignored);
    read_until(sampler, has_names, sampler->rundown_deadline);
    runtime_sampler_stop(sampler, UINT64_MAX);
    runtime_sampler_flush(sampler, tables, sink);
    return true;
}
