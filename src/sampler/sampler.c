#include "sampler/sampler.h"

#include "base/alloc.h"
#include "os/clock.h"
#include "target/live.h"

enum {
    SLOTS_TO_COOL = 16,
    SEARCH_SHARE = 25, /* searching cold threads gets at most one part in this of a core */
    RESTLESS_SLOTS = 4,
    SLOTS_OF_BRIEF_THREADS = 8,
    /* Reading the process's clock visits every thread. It is put off by this much for each. */
    CLOCK_DELAY_NS = 50000,
};

#define SHORTEST_UNPOLLED (8 * MILLISECOND)
#define LONGEST_UNPOLLED (40 * MILLISECOND)
#define NEWS_SPAN SECOND
#define LONGEST_CLOCK_DELAY (50 * MILLISECOND)
#define KERNEL_TIME_PERIOD (250 * MILLISECOND)

static void send_name(struct sampler *sampler, struct sampled_thread *thread)
{
    const struct sample *ids = &thread->accounting.run;
    SINK_PUT(sampler->context.sink, RECORD_THREAD,
             .thread = {ids->pid, ids->tid, tables_add_string(tables_of(sampler), thread->name)});
}

static void send_ended_thread(struct sampler *sampler, struct sampled_thread *thread)
{
    /* It may have been parked from the first look on, or a copy may have come late. */
    thread->accounting.blocked_last |= thread->parked;
    accounting_settle_ended(&thread->accounting, thread->ran_slot, sampler->context.slot + 1);
    accounting_flush(&thread->accounting);
    brief_threads_inherit(&sampler->brief, &thread->accounting);
    /* What was read of it while it lived belongs to its own samples. */
    sampler->ended.kernel_ns += (int64_t)thread->status.kernel_ns;
    send_name(sampler, thread);
}

static void send_thread(struct sampler *sampler, struct sampled_thread *thread, bool final)
{
    struct accounting *accounting = &thread->accounting;
    uint64_t end = sampler->context.slot + 1;
    if (thread->status_stale)
        sampled_thread_read_status(&sampler->context, thread);
    if (!thread->hot)
        sampled_thread_trim(&sampler->context, thread);
    if (thread->parked)
        accounting_settle_blocked(accounting, end);
    /* One that has had no CPU for a second, or may not be copied, cannot hold up the capture. */
    if (final || (accounting->next_slot < end &&
                  (end - accounting->next_slot) * accounting->interval_ns > SECOND &&
                  !sampled_thread_stack(thread)))
        accounting_settle_all(accounting, end);
    accounting_flush(accounting);
    send_name(sampler, thread);
}

static void heat(struct sampler *sampler, struct sampled_thread *thread)
{
    thread->hot = true;
    arrput(sampler->hot, thread);
}

static void cool(struct sampler *sampler, struct sampled_thread *thread)
{
    thread->hot = false;
    sampled_thread_trim(&sampler->context, thread);
    arrput(sampler->cold, thread);
}

static void add_thread(struct sampler *sampler, struct first_reading *reading, bool newborn)
{
    struct sampled_thread *thread = sampled_thread_create(&sampler->context, reading, newborn);
    if (!thread)
        return;
    hmput(sampler->threads, thread->files.tid, thread);
    brief_threads_return_copies(&sampler->brief, &thread->accounting);
    sampler->cpu_explained += thread->times.cpu_ns;
    if (thread->parked && !newborn && !thread->traced)
        cool(sampler, thread);
    else
        heat(sampler, thread);
}

/* Returns false, having destroyed the thread, if it has ended. */
static bool poll_thread(struct sampler *sampler, struct sampled_thread *thread)
{
    uint64_t before = thread->times.cpu_ns;
    if (sampled_thread_poll(&sampler->context, thread)) {
        sampler->cpu_explained += thread->times.cpu_ns - before;
        return true;
    }
    send_ended_thread(sampler, thread);
    sampler->threads_changed_at = clock_now();
    (void)hmdel(sampler->threads, thread->files.tid);
    sampled_thread_destroy(thread);
    return false;
}

bool sampler_is_calm(const struct sampler *sampler)
{
    return sampler->has_restless && sampler->context.slot >= sampler->calm_from;
}

/* A wait that a poll has seen is given the time until the next. That time must not depend on the
 * wait, so news takes effect one poll later. */
static void plan_restless_poll(struct sampler *sampler)
{
    struct thread_context *context = &sampler->context;
    uint64_t rest = MAX(RESTLESS_SLOTS * context->interval_ns, SHORTEST_UNPOLLED);
    rest = MIN(rest, LONGEST_UNPOLLED);
    if (sampler_is_calm(sampler))
        rest *= 2;
    if (context->slot < sampler->brief_until)
        rest = SHORTEST_UNPOLLED;
    sampler->restless_due = context->slot + rest / context->interval_ns;
    if (context->has_news || sampler->gc.suspender)
        sampler->calm_from = context->slot + NEWS_SPAN / context->interval_ns;
    context->has_news = false;
}

static void poll_hot_threads(struct sampler *sampler, bool restless_too)
{
    sampler->has_restless = sampler->wants_stops = false;
    for (size_t i = arrlenu(sampler->hot); i-- > 0;) {
        struct sampled_thread *thread = sampler->hot[i];
        if (thread->restless && !restless_too) {
            sampler->has_restless = true;
            sampler->wants_stops |= sampled_thread_try_stop(&sampler->context, thread);
            continue;
        }
        bool alive = poll_thread(sampler, thread);
        sampler->has_restless |= alive && thread->restless;
        sampler->wants_stops |= alive && sampled_thread_wants_stops(thread);
        bool cooled = alive && thread->parked && !thread->traced &&
                      sampler->context.slot >= thread->ran_slot + SLOTS_TO_COOL;
        if (!alive || cooled)
            arrdelswap(sampler->hot, i);
        if (cooled)
            cool(sampler, thread);
    }
    if (restless_too && sampler->has_restless)
        plan_restless_poll(sampler);
}

/* Polls cold threads until they explain `cpu_total`. Returns whether it came to the end. */
static bool search_cold_threads(struct sampler *sampler, uint64_t cpu_total)
{
    size_t first = arrlenu(sampler->cold);
    while (first > 0 && sampler->cpu_explained < cpu_total) {
        struct sampled_thread *thread = sampler->cold[--first];
        bool alive = poll_thread(sampler, thread);
        bool ran = alive && thread->ran_slot == sampler->context.slot;
        if (ran)
            heat(sampler, thread);
        if (ran || !alive)
            sampler->cold[first] = NULL;
    }
    size_t kept = first;
    for (size_t i = first; i < arrlenu(sampler->cold); i++)
        if (sampler->cold[i])
            sampler->cold[kept++] = sampler->cold[i];
    arrsetlen(sampler->cold, kept);
    return sampler->cpu_explained < cpu_total;
}

static void add_threads(struct sampler *sampler, struct first_readings *readings, bool newborn)
{
    struct first_reading *reading = first_readings_take(readings);
    if (reading)
        sampler->threads_changed_at = clock_now();
    for (; reading; reading = first_readings_take(readings))
        add_thread(sampler, reading, newborn);
}

static void add_new_threads(struct sampler *sampler, bool newborn)
{
    sampler->threads_when_listed = process_meter_threads(&sampler->meter);
    const struct process *process = live_target_process(sampler->clr->target);
    AUTO(array_release) pid_t *tids = process_list_threads(process);
    AUTO(array_release) pid_t *new_tids = NULL;
    ARRAY_EACH (tid, tids)
        if (hmgeti(sampler->threads, *tid) < 0)
            arrput(new_tids, *tid);
    struct first_readings readings;
    first_readings_start(&readings, &sampler->meter, new_tids);
    add_threads(sampler, &readings, newborn);
}

/* The process's time in the kernel that no live thread explains is that of threads that ended. */
static void read_ended_kernel_time(struct sampler *sampler)
{
    struct ended_totals before = sampler->ended;
    uint64_t now = clock_now();
    if (now < before.read_at + KERNEL_TIME_PERIOD)
        return;
    int64_t kernel_ns = (int64_t)process_meter_kernel_ns(&sampler->meter);
    if (!kernel_ns)
        return;
    SAMPLER_EACH (entry, sampler) {
        if (entry->value->status_stale)
            sampled_thread_read_status(&sampler->context, entry->value);
        kernel_ns -= (int64_t)entry->value->status.kernel_ns;
    }
    sampler->ended = (struct ended_totals){now, sampler->brief.cpu_total, kernel_ns};
    /* After a gap, a reading only marks a new beginning. */
    if (now < before.read_at + SECOND)
        brief_threads_add_kernel_time(&sampler->brief, kernel_ns - before.kernel_ns,
                                      sampler->ended.cpu_ns - before.cpu_ns);
}

/* Every live thread that has run has been read since `cpu_total` was, so threads that ended used
 * the rest. */
static void account_for_ended_threads(struct sampler *sampler, uint64_t cpu_total)
{
    uint64_t rest = cpu_total - MIN(cpu_total, sampler->cpu_explained);
    sampler->cpu_explained += rest;
    sampler->is_explained = true;
    if (!sampler->meter.is_exact ||
        !brief_threads_settle(&sampler->brief, sampler->context.slot + 1, rest))
        return;
    struct perf *perf = sampler->context.probes->perf;
    if (perf)
        perf_expect_brief_threads(perf);
    if (perf && perf_watches_cpus(perf))
        return;
    sampler->brief_until = sampler->context.slot + SLOTS_OF_BRIEF_THREADS;
    read_ended_kernel_time(sampler);
}

/* Notes since when no GC has begun, which tells that no code has been freed. */
static void note_gcs(struct sampler *sampler)
{
    struct code_ages *ages = &sampler->context.walker.sites.ages;
    struct gc_state *gc = &sampler->gc_state;
    if (!sampler->has_gc_state)
        sampler->has_gc_state = gc_state_open(gc, sampler->clr);
    if (!gc->counts || code_ages_is_quiet(ages, sampler->clr->memory))
        return;
    uint32_t count = gc_state_counts(gc).of[GEN_0];
    if (!gc_state_is_in_background(gc))
        code_ages_note_quiet(ages, gc->counts, count);
}

struct sampler *sampler_create(struct clr *clr, struct head_start *head_start,
                               struct tables *tables, struct probes *probes, uint64_t interval_ns,
                               uint64_t first_slot, struct sink *sink)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    *sampler = (struct sampler){
        .context = {.probes = probes, .interval_ns = interval_ns, .sink = sink, .slot = first_slot},
        .clr = clr,
        .meter = process_meter_open(live_target_process(clr->target)),
    };
    walker_init(&sampler->context.walker, clr, tables);
    sampler->brief = (struct brief_threads){
        .pid = (uint32_t)clr->target->pid,
        .interval_ns = interval_ns,
        .unknown_stack = unplaced_stack(&sampler->context),
        .sink = sink,
        .next_slot = first_slot,
    };
    note_gcs(sampler);
    uint64_t cpu_total = head_start ? head_start->cpu_ns : process_meter_cpu_ns(&sampler->meter);
    if (head_start) {
        sampler->threads_when_listed = head_start->threads;
        add_threads(sampler, &head_start->readings, false);
    } else {
        add_new_threads(sampler, false);
    }
    sampler->cpu_explained = MAX(sampler->cpu_explained, cpu_total);
    return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
    SAMPLER_EACH (entry, sampler)
        sampled_thread_destroy(entry->value);
    hmfree(sampler->threads);
    arrfree(sampler->hot);
    arrfree(sampler->cold);
    brief_threads_deinit(&sampler->brief);
    process_meter_close(&sampler->meter);
    wait_rules_deinit(&sampler->context.wait_rules);
    walker_deinit(&sampler->context.walker);
    clr_release(&sampler->clr);
    free(sampler);
}

void sampler_on_perf(struct sampler *sampler, const struct thread_copy *copy,
                     const char *const *kernel_frames)
{
    struct thread_context *context = &sampler->context;
    struct sampled_thread *thread = hmget(sampler->threads, copy->tid);
    if (thread) {
        sampled_thread_on_perf(context, thread, copy, kernel_frames);
        return;
    }
    uint32_t stack = walker_walk(&context->walker, copy).stack;
    stack = stack_with_kernel_frames(context, stack, kernel_frames);
    brief_threads_add_copy(&sampler->brief, copy->tid, (struct cpu_copy){.stack = stack});
}

void sampler_on_trace(struct sampler *sampler, const struct trace_result *result)
{
    struct sampled_thread *thread = hmget(sampler->threads, result->copy.tid);
    if (thread) {
        sampled_thread_on_trace(&sampler->context, thread, result);
    } else if (trace_shows_work(result)) {
        uint32_t stack = walker_walk(&sampler->context.walker, &result->copy).stack;
        brief_threads_add_copy(&sampler->brief, result->copy.tid,
                               (struct cpu_copy){.stack = stack, .place = trace_place(result)});
    }
}

bool sampler_tick(struct sampler *sampler, uint64_t slot)
{
    sampler->context.slot = slot;
    sampler->is_explained = false;
    uint64_t interval_ns = sampler->context.interval_ns;
    if (slot < sampler->restless_due || slot < sampler->clock_due) {
        note_gcs(sampler);
        poll_hot_threads(sampler, slot >= sampler->restless_due);
        return true;
    }
    if (sampler->context.probes->is_thrifty)
        sampler->clock_due =
            slot +
            MIN(hmlenu(sampler->threads) * CLOCK_DELAY_NS, LONGEST_CLOCK_DELAY) / interval_ns;
    /* Read first: the threads' own times, read later, can then only overshoot it. */
    uint64_t cpu_total = process_meter_cpu_ns(&sampler->meter);
    if (!cpu_total)
        return false;
    note_gcs(sampler);
    poll_hot_threads(sampler, true);
    bool count_changed = process_meter_threads(&sampler->meter) != sampler->threads_when_listed;
    if (!count_changed && sampler->cpu_explained >= cpu_total) {
        account_for_ended_threads(sampler, cpu_total);
        return true;
    }
    if (clock_now() < sampler->next_search)
        return true;

    uint64_t started = clock_now(), cpu_before = clock_thread_cpu();
    if (count_changed)
        add_new_threads(sampler, true);
    bool unexplained = search_cold_threads(sampler, cpu_total);
    if (unexplained && !count_changed)
        add_new_threads(sampler, true);
    account_for_ended_threads(sampler, cpu_total);
    uint64_t spent = clock_thread_cpu() - cpu_before;
    /* A burst may use a second's allowance at once. */
    sampler->next_search = MAX(sampler->next_search, started - SECOND) + spent * SEARCH_SHARE;
    return (!unexplained && !count_changed) ||
           process_alive(live_target_process(sampler->clr->target));
}

uint64_t sampler_idle_slots(const struct sampler *sampler)
{
    uint64_t next = sampler->context.slot + 1;
    if (sampler->wants_stops)
        return 0;
    uint64_t due = sampler->has_restless ? sampler->restless_due : sampler->clock_due;
    return due - MIN(due, next);
}

void sampler_skip(struct sampler *sampler, uint64_t slot)
{
    sampler_flush(sampler, true);
    sampler->gc.suspender = 0;
    uint64_t cpu_total = process_meter_cpu_ns(&sampler->meter);
    SAMPLER_EACH (entry, sampler) {
        struct sampled_thread *thread = entry->value;
        struct thread_times times;
        if (thread_read_times(&thread->files, &times) && times.cpu_ns != thread->times.cpu_ns) {
            sampler->cpu_explained += times.cpu_ns - thread->times.cpu_ns;
            thread->times = times;
            thread->parked = false;
        }
        accounting_skip(&thread->accounting, slot);
    }
    while (arrlenu(sampler->cold))
        heat(sampler, arrpop(sampler->cold));
    sampler->context.slot = slot;
    add_new_threads(sampler, false);
    sampler->cpu_explained = MAX(sampler->cpu_explained, cpu_total);
    brief_threads_skip(&sampler->brief, slot);
}

void sampler_send(struct sampler *sampler, bool final)
{
    SAMPLER_EACH (entry, sampler)
        send_thread(sampler, entry->value, final);
    brief_threads_flush(&sampler->brief, tables_of(sampler));
}

void sampler_flush(struct sampler *sampler, bool final)
{
    /* Parked threads are about to be given their samples, so none may have run unnoticed. Where
     * ticks are far apart, these polls also tell perf how often the threads switch. */
    bool is_known =
        sampler->is_explained && !final && sampler->context.interval_ns <= LONGEST_UNPOLLED;
    uint64_t cpu_total = is_known ? 0 : process_meter_cpu_ns(&sampler->meter);
    if (cpu_total > sampler->cpu_explained) {
        poll_hot_threads(sampler, true);
        search_cold_threads(sampler, cpu_total);
    }
    sampler_send(sampler, final);
}

void sampler_move_stacks(struct sampler *sampler, const struct tables *old)
{
    struct tables *tables = tables_of(sampler);
    wait_rules_deinit(&sampler->context.wait_rules);
    sites_forget(&sampler->context.walker.sites);
    brief_threads_skip(&sampler->brief, 0);
    sampler->brief.unknown_stack = unplaced_stack(&sampler->context);
    SAMPLER_EACH (entry, sampler) {
        struct accounting *accounting = &entry->value->accounting;
        accounting->copy_count = 0;
        accounting->pool = (struct copy_pool){0};
        entry->value->recent_count = entry->value->recent_at_wait = 0;
        accounting->active_stack = tables_copy_stack(tables, old, accounting->active_stack);
        accounting->user.stack = tables_copy_stack(tables, old, accounting->user.stack);
        accounting->kernel.stack = tables_copy_stack(tables, old, accounting->kernel.stack);
        accounting->unknown_stack = sampler->brief.unknown_stack;
        accounting->blocked.stack = tables_copy_stack(tables, old, accounting->blocked.stack);
    }
}
