#include "events/gc_events.h"

#include "base/alloc.h"
#include "base/units.h"
#include "nettrace/runtime_events.h"

#define LONG_PAUSE (50 * MILLISECOND)
#define SIZE_PERIOD (250 * MILLISECOND)

enum { GC_TYPE_BACKGROUND = 1, MOST_STEPS = 1 << 16 };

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
    struct gc_step step = {.time_ns = event->time_ns, .id = event->type->id};
    switch (step.id) {
    case RUNTIME_HEAP_STATS:
        if (event->time_ns >= gcs->next_size_ns) {
            send_heap_size(output, event);
            gcs->next_size_ns = event->time_ns + SIZE_PERIOD;
        }
        return;
    case RUNTIME_SUSPEND_BEGIN:
        step.reason = cursor_u32(&in);
        if (step.reason != SUSPEND_FOR_GC && step.reason != SUSPEND_FOR_GC_PREPARATION)
            return;
        break;
    case RUNTIME_GC_START:
        step.number = cursor_u32(&in);
        step.generation = cursor_u32(&in);
        step.reason = cursor_u32(&in);
        step.background = cursor_u32(&in) == GC_TYPE_BACKGROUND;
        break;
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

static void send_pause(struct gc_events *gcs, struct event_output *output, uint64_t until_ns,
                       bool unfinished)
{
    SINK_PUT(output->sink, RECORD_GC,
             .gc = {
                 .time_ns = gcs->paused_at,
                 .duration_ns = until_ns - MIN(until_ns, gcs->paused_at),
                 .pid = output->pid,
                 .number = gcs->cause.number,
                 .generation = gcs->cause.generation,
                 .reason = output_string(output, reason_name(gcs->cause.reason)),
                 .blocking = !gcs->cause.background,
                 .unfinished = unfinished,
             });
}

static void take_step(struct gc_events *gcs, struct event_output *output,
                      const struct gc_step *step)
{
    if (step->id == RUNTIME_SUSPEND_BEGIN && !gcs->cause.number) {
        gcs->paused = true;
        gcs->paused_at = step->time_ns;
        gcs->announced = false;
        if (step->reason == SUSPEND_FOR_GC_PREPARATION)
            gcs->cause = gcs->background;
    } else if (step->id == RUNTIME_GC_START) {
        if (step->background)
            gcs->background = *step;
        /* A background GC may begin with a blocking one of a younger generation, in one pause. */
        if (gcs->paused && (!gcs->cause.number || gcs->cause.background))
            gcs->cause = *step;
    } else if (step->id == RUNTIME_RESTART_END && gcs->cause.number) {
        send_pause(gcs, output, step->time_ns, false);
        gcs->reported++;
        gc_events_forget_pause(gcs);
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
    if (gcs->cause.number && !arrlenu(gcs->steps) && known_ns > gcs->paused_at + LONG_PAUSE &&
        (again || !gcs->announced)) {
        send_pause(gcs, output, known_ns, true);
        gcs->announced = true;
    }
}

void gc_events_forget_pause(struct gc_events *gcs)
{
    gcs->paused = false;
    gcs->cause = (struct gc_step){0};
}
