/* The runtime suspends its threads for GCs, and also for samplers, profilers and the JIT. Each
 * suspension has four events. Only those from the end of suspending to the beginning of restarting
 * come while the runtime's lock is held, so the first and the last may fall within another thread's
 * suspension, and are matched by their thread. */
#include "events/gc_events.h"

#include "base/alloc.h"
#include "base/units.h"
#include "nettrace/runtime_events.h"

#define LONG_PAUSE (50 * MILLISECOND)
#define SIZE_PERIOD (250 * MILLISECOND)

enum { GC_TYPE_BACKGROUND = 1, MOST_STEPS = 1 << 16, MOST_WAITING = 64 };

static const char *reason_name(uint32_t reason)
{
    static const char *const names[] = {
        "allocation",
        "induced",
        "low-memory",
        "empty",
        "large-allocation",
        "out-of-space",
        "out-of-large-space",
        "induced",
        "stress",
        "low-memory",
        "induced",
        "low-memory",
        "provisional",
        "low-memory",
        "tuning",
        "tuning",
        "tuning",
        "induced",
    };
    return reason < COUNT_OF(names) ? names[reason] : "other";
}

void gc_events_deinit(struct gc_events *gcs)
{
    arrfree(gcs->steps);
    arrfree(gcs->waiting);
}

static void send_heap_size(struct event_output *output, const struct nettrace_event *event)
{
    /* Each generation has its size, then what it promoted; pinned objects come last. */
    static const size_t sizes_at[] = {0, 16, 32, 48, 94};
    struct cursor in = event->payload;
    double bytes = 0;
    for (size_t i = 0; i < COUNT_OF(sizes_at); i++) {
        cursor_seek(&in, sizes_at[i]);
        bytes += (double)cursor_u64(&in);
    }
    SINK_PUT(output->sink, RECORD_COUNTER,
             .counter = {event->time_ns, bytes, output->pid,
                         .name = output_string(output, COUNTER_GC_HEAP)});
}

void gc_events_add(struct gc_events *gcs, struct event_output *output,
                   const struct nettrace_event *event)
{
    struct cursor in = event->payload;
    struct gc_step step = {.time_ns = event->time_ns, .id = event->type->id, .tid = event->tid};
    switch (step.id) {
    case RUNTIME_HEAP_STATS:
        if (event->time_ns >= gcs->next_size_ns) {
            send_heap_size(output, event);
            gcs->next_size_ns = event->time_ns + SIZE_PERIOD;
        }
        return;
    case RUNTIME_SUSPEND_BEGIN:
        step.reason = cursor_u32(&in);
        break;
    case RUNTIME_GC_END:
        step.number = cursor_u32(&in);
        break;
    case RUNTIME_GC_START:
        step.number = cursor_u32(&in);
        step.generation = cursor_u32(&in);
        step.reason = cursor_u32(&in);
        step.background = cursor_u32(&in) == GC_TYPE_BACKGROUND;
        break;
    case RUNTIME_SUSPEND_END:
    case RUNTIME_RESTART_BEGIN:
    case RUNTIME_RESTART_END:
        break;
    default:
        return;
    }
    if (arrlenu(gcs->steps) < MOST_STEPS)
        arrput(gcs->steps, step);
    else
        output->dropped++;
}

static void send_pause(const struct gc_events *gcs, struct event_output *output,
                       const struct suspension *pause, uint64_t until_ns, bool unfinished)
{
    uint64_t from_ns = MAX(pause->begin.time_ns, gcs->resumed_ns);
    const char *reason =
        pause->changes_heap_count ? GC_REASON_HEAP_COUNT : reason_name(pause->cause.reason);
    SINK_PUT(output->sink, RECORD_GC,
             .gc = {
                 .time_ns = from_ns,
                 .duration_ns = until_ns - MIN(until_ns, from_ns),
                 .pid = output->pid,
                 .number = pause->cause.number,
                 .generation = pause->cause.generation,
                 .reason = output_string(output, reason),
                 .blocking = !pause->cause.background,
                 .unfinished = unfinished,
             });
}

static void end_pause(struct gc_events *gcs, struct event_output *output, uint64_t time_ns)
{
    if (gcs->ending.cause.number) {
        send_pause(gcs, output, &gcs->ending, time_ns, false);
        gcs->reported++;
        gcs->resumed_ns = time_ns;
        gcs->latest = gcs->ending.cause;
    }
    gcs->ending = (struct suspension){0};
}

/* Gives zeros if the thread has asked for no suspension. */
static struct gc_step take_waiting(struct gc_events *gcs, uint32_t tid)
{
    for (size_t i = 0; i < arrlenu(gcs->waiting); i++) {
        struct gc_step begin = gcs->waiting[i];
        if (begin.tid != tid)
            continue;
        arrdel(gcs->waiting, i);
        return begin;
    }
    return (struct gc_step){0};
}

/* Two suspensions are "in preparation" of a GC. A background GC's own thread makes one for its last
 * marking. With DATAS, the thread that starts GCs makes one to change the number of heaps. */
static void begin_pause(struct gc_events *gcs, struct gc_step begin)
{
    gcs->current = (struct suspension){.begin = begin};
    if (begin.reason == SUSPEND_FOR_GC)
        gcs->collector = begin.tid;
    if (begin.reason != SUSPEND_FOR_GC_PREPARATION)
        return;
    gcs->current.changes_heap_count = begin.tid == gcs->collector;
    gcs->current.cause = gcs->current.changes_heap_count ? gcs->latest : gcs->background;
}

static void start_gc(struct gc_events *gcs, const struct gc_step *start)
{
    struct suspension *pause = &gcs->current;
    if (start->background)
        gcs->background = *start;
    /* A background GC may begin with a blocking one of a younger generation, in one pause. */
    if (pause->begin.reason == SUSPEND_FOR_GC && (!pause->cause.number || pause->cause.background))
        pause->cause = *start;
}

static void take_step(struct gc_events *gcs, struct event_output *output,
                      const struct gc_step *step)
{
    switch (step->id) {
    case RUNTIME_SUSPEND_BEGIN:
        take_waiting(gcs, step->tid);
        if (arrlenu(gcs->waiting) < MOST_WAITING)
            arrput(gcs->waiting, *step);
        break;
    case RUNTIME_SUSPEND_END:
        end_pause(gcs, output, step->time_ns);
        begin_pause(gcs, take_waiting(gcs, step->tid));
        break;
    case RUNTIME_GC_START:
        start_gc(gcs, step);
        break;
    case RUNTIME_GC_END:
        if (step->number == gcs->background.number)
            gcs->background = (struct gc_step){0};
        break;
    case RUNTIME_RESTART_BEGIN:
        gcs->ending = gcs->current;
        gcs->restarter = step->tid;
        gcs->current = (struct suspension){0};
        break;
    default:
        if (step->tid == gcs->restarter)
            end_pause(gcs, output, step->time_ns);
    }
}

static int by_time(const void *left, const void *right)
{
    return ORDER(((const struct gc_step *)left)->time_ns, ((const struct gc_step *)right)->time_ns);
}

void gc_events_settle(struct gc_events *gcs, struct event_output *output, uint64_t ordered_ns,
                      uint64_t known_ns, bool again)
{
    ARRAY_SORT(gcs->steps, by_time);
    size_t taken = 0;
    while (taken < arrlenu(gcs->steps) && gcs->steps[taken].time_ns <= ordered_ns)
        take_step(gcs, output, &gcs->steps[taken++]);
    if (taken)
        arrdeln(gcs->steps, 0, taken);
    struct suspension *pause = &gcs->current;
    if (pause->cause.number && !arrlenu(gcs->steps) &&
        known_ns > pause->begin.time_ns + LONG_PAUSE && (again || !pause->announced)) {
        send_pause(gcs, output, pause, known_ns, true);
        pause->announced = true;
    }
}

void gc_events_forget_pause(struct gc_events *gcs)
{
    gcs->current = gcs->ending = (struct suspension){0};
    ARRAY_CLEAR(gcs->waiting);
}
