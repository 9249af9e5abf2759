#include "sampler/sampled_thread.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "clr/thread_names.h"
#include "os/clock.h"
#include "os/system_calls.h"
#include "sampler/thread_probes.h"
#include "unwind/frame_search.h"

enum { RESTLESS_SWITCHES = 4 };
#define RESTLESS_SLICE MILLISECOND       /* from one switch to the next, at most */
#define SHORTEST_SPAN (10 * MILLISECOND) /* over which a thread that has just woken is judged */

/* The CPU time of a thread that runs is normally brought up to date well within this. */
#define LONGEST_WAKING (100 * MILLISECOND)

/* Waits are counted before a thread has enough stacks, or has run long enough, to be called busy.
 */
enum { STACKS_TO_COUNT_WAITS = 3 };
#define WAIT_COUNT_PERIOD (80 * MILLISECOND)
#define FREQUENT_WAITS_PERIOD (5 * MILLISECOND)

#define LONGEST_REFUSAL (50 * MILLISECOND) /* of CPU time */

static void note_stop(struct sampled_thread *thread)
{
    /* 't' is also what our own tracer causes, for a moment. */
    bool stopped = thread->status.state == 'T' || (thread->status.state == 't' && !thread->traced);
    if (thread->parked && stopped)
        thread->accounting.blocked.state = STATE_STOPPED;
}

static void update_name(struct thread_context *context, struct sampled_thread *thread)
{
    struct walker *walker = &context->walker;
    const char *kernel_name = thread->status.name;
    pid_t tid = thread->files.tid;
    bool is_full = thread->name && strlen(thread->name) > strlen(kernel_name) &&
                   text_starts_with(thread->name, kernel_name) &&
                   thread_name_may_be_longer(&walker->managed, tid, kernel_name);
    if (is_full && clock_now() < thread->next_naming)
        return;
    char *name = thread_full_name(walker_heap(walker), &walker->managed, tid, kernel_name);
    thread->next_naming = clock_now() + SECOND;
    /* The runtime forgets a thread just before it ends. */
    if (is_full && strlen(name) <= strlen(kernel_name)) {
        free(name);
        return;
    }
    free(thread->name);
    thread->name = name;
}

static bool read_status(struct sampled_thread *thread)
{
    uint64_t before = thread->status.kernel_ns;
    bool is_alive = thread_read_status(&thread->files, &thread->status);
    accounting_add_kernel_time(&thread->accounting, thread->status.kernel_ns - before);
    return is_alive;
}

void sampled_thread_read_status(struct thread_context *context, struct sampled_thread *thread)
{
    read_status(thread);
    update_name(context, thread);
    thread->status_stale = false;
    note_stop(thread);
}

static struct walk walk_thread(struct thread_context *context, struct sampled_thread *thread,
                               const struct thread_copy *copy)
{
    struct walk walk = walker_walk(&context->walker, copy);
    if (walk.complete)
        thread->stack_top = walk.stack_top;
    return walk;
}

static bool same_times(struct thread_times left, struct thread_times right)
{
    return left.slices == right.slices && left.cpu_ns == right.cpu_ns;
}

static bool same_place(const struct registers *left, const struct registers *right)
{
    return left->value[REGISTER_SP] == right->value[REGISTER_SP] &&
           left->value[REGISTER_PC] == right->value[REGISTER_PC];
}

/* The runtime or a page fault holds a thread up without its asking. */
static bool chose_to_wait(const struct sampled_thread *thread)
{
    return !thread->wait.imposed && thread->call.number >= 0;
}

static void note_own_wait(const struct thread_context *context, struct sampled_thread *thread)
{
    thread->waited_slot = context->slot;
    thread->recent_at_wait = thread->recent_count;
}

/* For a parked thread that has just been walked. */
static void note_wait(struct thread_context *context, struct sampled_thread *thread, uint32_t stack)
{
    thread->wait = wait_classify(&context->wait_rules, &context->walker, thread->files.tid,
                                 text_starts_with(thread->status.name, ".NET "), &thread->call);
    uint32_t before = thread->accounting.blocked.stack;
    context->has_news |= before && before != stack && thread->wait.reason != WAIT_WORK;
    thread->accounting.blocked.stack = stack;
    thread->accounting.blocked.wait = thread->wait.reason;
    if (chose_to_wait(thread))
        note_own_wait(context, thread);
}

/* For a thread that /proc/TID/syscall calls blocked. It says that of one in our tracer's stop, and
 * of one that the tracer has let go, until a CPU has taken it up. */
static bool held_by_us(struct sampled_thread *thread)
{
    return (thread->traced || thread->released) && read_status(thread) &&
           (thread->status.state == 'R' || (thread->traced && thread->status.state == 't'));
}

/* Parks the thread if it is blocked, and holds still while its stack is read. `call` was read after
 * its times. */
static void park(struct thread_context *context, struct sampled_thread *thread,
                 const struct thread_call *call)
{
    struct clr *clr = context->walker.sites.clr;
    if (!call->blocked || held_by_us(thread) || (clr_uses_dac(clr) && !dac_is_available(clr->dac)))
        return;
    thread->released = false;
    bool known = same_place(&call->registers, &thread->known_wait);
    struct thread_copy live = {.tid = thread->files.tid,
                               .time = STILL_THERE,
                               .registers = known ? thread->known_wait : call->registers};
    struct walk walk =
        known ? walker_walk_exactly(&context->walker, &live) : walk_thread(context, thread, &live);
    struct thread_times after;
    if (!thread_read_times(&thread->files, &after) || after.slices != thread->times.slices)
        return;
    accounting_add_time(&thread->accounting, after.cpu_ns - thread->times.cpu_ns, 0);
    thread->times.cpu_ns = after.cpu_ns;
    thread->parked = true;
    thread->call = *call;
    thread->accounting.blocked.state = STATE_BLOCKED;
    note_wait(context, thread, walk.stack);
    /* A frame of varying size may need the other registers. */
    thread->needs_registers = !walk.complete && !known && !clr_uses_dac(clr) &&
                              arrlenu(context->walker.frames) < WALK_MOST_FRAMES;
}

static void look(struct thread_context *context, struct sampled_thread *thread)
{
    struct thread_call call;
    if (thread_read_call(&thread->files, &call))
        park(context, thread, &call);
}

/* For a parked thread that needs registers, and cannot be stopped. */
static void search_for_registers(struct thread_context *context, struct sampled_thread *thread)
{
    struct thread_copy live = {
        .tid = thread->files.tid, .time = STILL_THERE, .registers = thread->call.registers};
    thread->needs_registers = false;
    struct walk walk = walker_walk_exactly(&context->walker, &live);
    uint64_t frame_pointer = frame_search(&context->walker);
    if (frame_pointer) {
        register_set(&live.registers, REGISTER_FP, frame_pointer);
        walk = walk_thread(context, thread, &live);
    }
    struct thread_times after;
    if (!thread_read_times(&thread->files, &after) || after.slices != thread->times.slices)
        return;
    thread->known_wait = live.registers;
    note_wait(context, thread, walk.stack);
}

static void get_registers(struct thread_context *context, struct sampled_thread *thread)
{
    if (context->probes->tracer && system_call_survives_stop(thread->files.process, &thread->call))
        probes_request_stop(context, thread);
    else
        search_for_registers(context, thread);
}

uint32_t unplaced_stack(struct thread_context *context)
{
    struct tables *tables = context->walker.sites.tables;
    return tables_add_stack(tables, 0, tables_add_label(tables, FRAME_UNKNOWN));
}

struct sampled_thread *sampled_thread_create(struct thread_context *context,
                                             struct first_reading *reading, bool newborn)
{
    struct thread_files *files = &reading->files;
    if (!reading->is_alive) {
        thread_files_close(files);
        return NULL;
    }
    struct sampled_thread *thread = xcalloc(1, sizeof *thread);
    *thread = (struct sampled_thread){
        .files = *files,
        .status = reading->status,
        .times = reading->times,
        .accounting = {.interval_ns = context->interval_ns,
                       .unknown_stack = unplaced_stack(context),
                       .next_slot = context->slot,
                       .run = {.pid = (uint32_t)files->process->pid, .tid = (uint32_t)files->tid},
                       .sink = context->sink},
        .ran_slot = context->slot,
        .polled_at = clock_now(),
        .waited_slot = context->slot,
        .newborn = newborn,
    };
    if (newborn)
        accounting_add_time(&thread->accounting, thread->times.cpu_ns, thread->times.queued_ns);
    update_name(context, thread);
    park(context, thread, &reading->call);
    note_stop(thread);
    /* A thread is often named just after it starts. */
    thread->status_stale = newborn;
    if (thread->parked) {
        if (thread->needs_registers && !newborn)
            get_registers(context, thread);
        return thread;
    }
    /* Events of its own are worth opening only for a thread that lives to see the next interval. */
    struct perf *perf = context->probes->perf;
    if (!newborn || !context->probes->tracer || (perf && perf_watches_cpus(perf)))
        probes_keep_under_perf(context, thread, 0);
    if (!newborn)
        thread->waking_until = context->slot + 1 + LONGEST_WAKING / context->interval_ns;
    if (probes_need_stop(thread))
        probes_request_stop(context, thread);
    return thread;
}

void sampled_thread_destroy(struct sampled_thread *thread)
{
    perf_unwatch(&thread->perf_events);
    thread_files_close(&thread->files);
    free(thread->name);
    free(thread);
}

void sampled_thread_trim(struct thread_context *context, struct sampled_thread *thread)
{
    struct perf *perf = context->probes->perf;
    thread_files_trim(&thread->files);
    if (perf && perf_watches_cpus(perf))
        probes_keep_under_perf(context, thread, 0);
}

/* What costs more is left until a thread has been still for a moment. */
static void poll_still_thread(struct thread_context *context, struct sampled_thread *thread)
{
    if (context->slot < thread->ran_slot + 3)
        return;
    if (thread->status_stale)
        sampled_thread_read_status(context, thread);
    if (thread->needs_registers && !thread->traced)
        get_registers(context, thread);
}

/* Brief waits can escape every look, above all where CPUs are short. The kernel counts them, though
 * together with our stops and the runtime's suspensions. A thread that switches often and is mostly
 * neither running nor queued needs no count. */
static void count_unseen_waits(const struct thread_context *context, struct sampled_thread *thread,
                               bool mostly_waits)
{
    bool was_held = thread->wait.reason == WAIT_GC || thread->call.number < 0;
    if (mostly_waits && !was_held)
        note_own_wait(context, thread);
    struct switch_count before = thread->counted;
    uint64_t span = (context->slot - MAX(before.slot, thread->waited_slot)) * context->interval_ns;
    if (span < WAIT_COUNT_PERIOD)
        return;
    thread->counted = (struct switch_count){.slot = context->slot, .slices = thread->times.slices};
    uint64_t many = span / FREQUENT_WAITS_PERIOD;
    if (was_held || thread->recent_count < thread->recent_at_wait + STACKS_TO_COUNT_WAITS ||
        thread->times.slices < before.slices + before.stops + many)
        return;
    thread->counted.waits = thread_count_waits(&thread->files);
    if (before.waits && before.slot >= thread->waited_slot &&
        thread->counted.waits >= before.waits + before.stops + many)
        note_own_wait(context, thread);
}

/* For a thread that has been given a CPU `switches` times since its last poll. Returns the time
 * over which it was judged. */
static uint64_t judge_restlessness(const struct thread_context *context,
                                   struct sampled_thread *thread, uint64_t switches)
{
    uint64_t since_ran = MAX(context->slot - thread->ran_slot, 1) * context->interval_ns;
    uint64_t now = clock_now(), span = MAX(now - thread->polled_at, MIN(since_ran, SHORTEST_SPAN));
    thread->polled_at = now;
    /* A second poll within an interval may come too soon to show it. */
    if (!thread->restless || context->slot != thread->ran_slot)
        thread->restless = context->probes->is_thrifty && switches >= RESTLESS_SWITCHES &&
                           switches * RESTLESS_SLICE >= span;
    return span;
}

/* For a thread that has run within the last `span`, or is not blocked. */
static void note_run(struct thread_context *context, struct sampled_thread *thread,
                     struct thread_times times, uint64_t span)
{
    struct accounting *accounting = &thread->accounting;
    uint64_t cpu_ns = times.cpu_ns - thread->times.cpu_ns;
    uint64_t queued_ns = times.queued_ns - thread->times.queued_ns;
    uint64_t slots = context->slot - thread->ran_slot;
    accounting_add_time(accounting, cpu_ns, queued_ns);
    accounting->step = thread->restless ? slots : 1;
    probes_keep_under_perf(context, thread, times.slices - thread->times.slices);
    bool is_by_stops = accounting->source == COPIES_BY_STOPS;
    if (is_by_stops)
        context->stops.cpu_ns += cpu_ns;
    else
        context->stops.other_cpu_ns += cpu_ns;
    /* Stops give a restless thread one copy for each poll. */
    context->has_news |= thread->restless && is_by_stops && cpu_ns > span / 2;
    if (!same_times(times, thread->times))
        thread->waking_until = 0;
    thread->times = times;
    thread->ran_slot = context->slot;
    thread->status_stale = true;
    if (thread->parked && chose_to_wait(thread))
        thread->waited_slot = context->slot;
    count_unseen_waits(context, thread, thread->restless && slots && cpu_ns + queued_ns < span / 2);
}

bool sampled_thread_poll(struct thread_context *context, struct sampled_thread *thread)
{
    struct accounting *accounting = &thread->accounting;
    uint64_t end = context->slot + 1;
    struct thread_times times;
    if (!thread_read_times(&thread->files, &times))
        return false;
    bool was_restless = thread->restless;
    uint64_t span = judge_restlessness(context, thread, times.slices - thread->times.slices);
    if (thread->parked && same_times(times, thread->times)) {
        probes_update_search(context, thread);
        poll_still_thread(context, thread);
        return true;
    }
    note_run(context, thread, times, span);
    if (was_restless && thread->restless)
        accounting_spread(accounting, end);
    else if (thread->parked)
        accounting_wake(accounting, end);
    thread->parked = false;
    if (thread->newborn && thread_age_ns(&thread->status) < SECOND)
        sampled_thread_read_status(context, thread);

    bool is_open = accounting_spend(accounting, end);
    probes_update_search(context, thread);
    if (!is_open && (thread->sought || !probes_need_stop(thread)))
        return true;
    look(context, thread);
    if (thread->parked)
        accounting_settle_blocked(accounting, end);
    else
        accounting_settle_overdue(accounting, end);
    if (!thread->parked && probes_need_stop(thread))
        probes_request_stop(context, thread);
    return true;
}

bool sampled_thread_wants_stops(const struct sampled_thread *thread)
{
    return (thread->restless || !thread->parked) && !thread->sought && probes_need_stop(thread);
}

bool sampled_thread_try_stop(struct thread_context *context, struct sampled_thread *thread)
{
    if (!context->probes->tracer || !probes_need_stop(thread) || thread->sought)
        return false;
    struct thread_call call;
    if (!thread->traced && thread_read_call(&thread->files, &call) && !call.blocked)
        probes_request_stop(context, thread);
    return true;
}

static void remember(struct sampled_thread *thread, uint32_t stack)
{
    thread->recent_stacks[thread->recent_count++ % RECENT_STACKS] = stack;
    thread->newborn = false;
}

uint32_t stack_with_kernel_frames(struct thread_context *context, uint32_t stack,
                                  const char *const *kernel_frames)
{
    struct tables *tables = context->walker.sites.tables;
    uint32_t module = *kernel_frames ? tables_add_string(tables, MODULE_KERNEL) : 0;
    for (const char *const *name = kernel_frames; *name; name++) {
        struct frame frame = {.name = tables_add_string(tables, *name), .module = module};
        stack = tables_add_stack(tables, stack, tables_add_frame(tables, &frame));
    }
    return stack;
}

void sampled_thread_on_perf(struct thread_context *context, struct sampled_thread *thread,
                            const struct thread_copy *copy, const char *const *kernel_frames)
{
    uint32_t stack = walk_thread(context, thread, copy).stack;
    uint64_t slot = (copy->time - context->origin_ns) / context->interval_ns;
    uint32_t whole = stack_with_kernel_frames(context, stack, kernel_frames);
    accounting_add_copy(&thread->accounting, (struct cpu_copy){whole, AT_WORK, (uint32_t)slot});
    accounting_add_sighting(&thread->accounting, stack);
    remember(thread, stack);
}

/* Without a copy, the thread's CPU time would go to its last wait, or to where it last ran. Another
 * tracer may hold it for just a moment, though, so the refusals must last. */
static void note_refusal(struct thread_context *context, struct sampled_thread *thread)
{
    if (!thread->cpu_at_refusal)
        thread->cpu_at_refusal = thread->times.cpu_ns;
    bool has_lasted = thread->times.cpu_ns >= thread->cpu_at_refusal + LONGEST_REFUSAL;
    if (thread->accounting.source != COPIES_BY_STOPS || (thread->recent_count && !has_lasted))
        return;
    uint32_t unknown = thread->accounting.unknown_stack;
    accounting_add_copy(&thread->accounting, (struct cpu_copy){.stack = unknown});
    accounting_add_sighting(&thread->accounting, unknown);
    context->has_unseen_threads |= has_lasted;
}

enum copy_place trace_place(const struct trace_result *result)
{
    if (!result->in_kernel || system_call_reads_clock(result->system_call))
        return AT_WORK;
    if (result->system_call < 0)
        return IN_FAULT;
    return result->was_on_cpu ? IN_CALL : QUEUED_IN_CALL;
}

static void use_stop(struct thread_context *context, struct sampled_thread *thread,
                     struct cpu_copy copy)
{
    struct accounting *accounting = &thread->accounting;
    if (accounting->source != COPIES_BY_STOPS) {
        accounting_add_stand_in(accounting, copy);
        return;
    }
    if (copy.place == QUEUED_IN_CALL)
        read_status(thread);
    accounting_add_copy(accounting, copy);
    context->stops.copies++;
}

void sampled_thread_on_trace(struct thread_context *context, struct sampled_thread *thread,
                             const struct trace_result *result)
{
    struct accounting *accounting = &thread->accounting;
    bool for_parked = thread->parked && thread->needs_registers && !thread->sought;
    thread->needs_registers &= thread->sought;
    thread->traced = false;
    if (thread->sought)
        probes_end_search(context, thread, result->error);
    thread->counted.stops += result->stops;
    thread->released = true;
    thread->trace_error = result->error == TRACE_BLOCKED ? 0 : result->error;
    if (result->error && for_parked)
        search_for_registers(context, thread);
    else if (result->error == EPERM && context->probes->lacks_perf)
        note_refusal(context, thread);
    if (result->error)
        return;
    thread->cpu_at_refusal = 0;
    uint32_t stack = walk_thread(context, thread, &result->copy).stack;
    if (for_parked && same_place(&thread->call.registers, &result->copy.registers)) {
        note_wait(context, thread, stack);
        thread->known_wait = result->copy.registers;
        return;
    }
    remember(thread, stack);
    accounting_add_sighting(accounting, stack);
    if (!trace_shows_work(result))
        return;
    use_stop(context, thread, (struct cpu_copy){.stack = stack, .place = trace_place(result)});
    if (result->in_kernel)
        probes_note_kernel_stop(context, thread);
}

uint32_t sampled_thread_stack(const struct sampled_thread *thread)
{
    const struct accounting *accounting = &thread->accounting;
    return thread->parked || !accounting->active_stack ? accounting->blocked.stack
                                                       : accounting->active_stack;
}
