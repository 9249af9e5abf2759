#include "sampler/thread_probes.h"

enum { SLOTS_PER_TRY = 4, MOST_FAILED_SEARCHES = 3 };

/* By accounting_wear. While searches find other threads, a long one is mere bad luck. */
enum { WEAR_TO_DOUBLE = 18, WEAR_TO_HURRY = 50, WEAR_TO_GIVE_UP = 90, WEAR_PAST_BAD_LUCK = 300 };
#define LUCK_SPAN (5 * SECOND)
#define UNSOUGHT_SPAN (5 * SECOND)

/* Under a light load, a thread is restless in one poll and not in the next. */
#define LULL (300 * MILLISECOND)

enum { SLOTS_BETWEEN_KERNEL_STOPS = 24 };
#define SPARED_SPAN SECOND

void probes_request_stop(struct thread_context *context, struct sampled_thread *thread)
{
    struct tracer *tracer = context->probes->tracer;
    if (tracer && !thread->traced && context->slot >= thread->waking_until)
        thread->traced = tracer_request(tracer, thread->files.process->pid, thread->files.tid,
                                        thread->stack_top);
}

/* How often the tracer is to try to catch the thread at work; 0 if not at all. Where that fails for
 * too long, as on CPUs that we may not use, the thread is stopped like any other. */
static uint64_t search_period(const struct thread_context *context,
                              const struct sampled_thread *thread)
{
    if (!context->probes->tracer || context->slot >= thread->sought_until ||
        thread->accounting.source != COPIES_BY_STOPS || context->slot < thread->unsought_until)
        return 0;
    unsigned wear = accounting_wear(&thread->accounting);
    if (wear >=
        (context->slot < context->searches_work_until ? WEAR_PAST_BAD_LUCK : WEAR_TO_GIVE_UP))
        return 0;
    if (wear >= WEAR_TO_HURRY)
        return context->interval_ns;
    return SLOTS_PER_TRY * context->interval_ns / (wear >= WEAR_TO_DOUBLE ? 2 : 1);
}

void probes_update_search(struct thread_context *context, struct sampled_thread *thread)
{
    struct tracer *tracer = context->probes->tracer;
    if (thread->restless)
        thread->sought_until = context->slot + 1 + LULL / context->interval_ns;
    thread->accounting.has_few_copies = context->slot < thread->sought_until;
    uint64_t period = search_period(context, thread);
    if (thread->sought)
        tracer_pace_search(tracer, thread->files.tid, period);
    else if (period && !thread->traced)
        thread->traced = thread->sought = tracer_seek(tracer, thread->files.process->pid,
                                                      thread->files.tid, thread->stack_top, period);
}

void probes_end_search(struct thread_context *context, struct sampled_thread *thread, int error)
{
    thread->sought = false;
    if (!error) {
        thread->failed_searches = 0;
        context->searches_work_until = context->slot + LUCK_SPAN / context->interval_ns;
    } else if (thread->restless && ++thread->failed_searches >= MOST_FAILED_SEARCHES) {
        thread->unsought_until = context->slot + UNSOUGHT_SPAN / context->interval_ns;
    }
}

static void spare_perf(const struct thread_context *context, struct sampled_thread *thread)
{
    thread->spared_until = context->slot + 1 + SPARED_SPAN / context->interval_ns;
}

/* Events of its own would slow each switch of a restless thread, so it is stopped instead where the
 * CPUs cannot be watched. */
void probes_keep_under_perf(const struct thread_context *context, struct sampled_thread *thread,
                            uint64_t switches)
{
    struct perf *perf = context->probes->perf;
    if (!perf)
        return;
    perf_count_switches(perf, switches);
    if (thread->restless && context->probes->tracer && !perf_sees_kernel_time(perf))
        spare_perf(context, thread);
    bool covered = perf_watches_cpus(perf);
    bool wants_events = !covered && context->slot >= thread->spared_until;
    if (!wants_events)
        perf_unwatch(&thread->perf_events);
    else if (!thread->perf_tried)
        thread->perf_events = perf_watch(perf, thread->files.tid);
    thread->perf_tried = wants_events;
    enum copy_source paced = perf_sees_kernel_time(perf) ? COPIES_BY_PERF : COPIES_BY_USER_PERF;
    thread->accounting.source = covered || thread->perf_events ? paced : COPIES_BY_STOPS;
}

bool probes_need_stop(const struct sampled_thread *thread)
{
    const struct accounting *accounting = &thread->accounting;
    if (accounting->source == COPIES_BY_STOPS)
        return !thread->restless || accounting_wants_stand_in(accounting);
    /* A thread's own events give its first copy only after a whole interval of CPU time. */
    return (thread->newborn && thread->perf_events) ||
           (accounting->source == COPIES_BY_USER_PERF && accounting_wants_stand_in(accounting));
}

/* A stop that is on its way is taken at the end of any system call, so brief calls are met too
 * often to tell how the time in the kernel is divided. The thread's stack is right all the same. So
 * where perf is blind to the kernel, a thread that is often there is sampled by stops alone. */
void probes_note_kernel_stop(const struct thread_context *context, struct sampled_thread *thread)
{
    const struct perf *perf = context->probes->perf;
    if (perf && !perf_sees_kernel_time(perf) && context->slot < thread->in_kernel_until)
        spare_perf(context, thread);
    thread->in_kernel_until = context->slot + SLOTS_BETWEEN_KERNEL_STOPS;
}
