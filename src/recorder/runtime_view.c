#include "recorder/runtime_view.h"

#include <string.h>

#include "base/alloc.h"
#include "clr/thread_names.h"
#include "clr/thread_pool.h"
#include "os/clock.h"
#include "os/system_calls.h"
#include "target/live.h"

static struct runtime_view *owner_of(struct view *view)
{
    return (struct runtime_view *)view;
}

static struct heap heap_of(struct view *view)
{
    return walker_heap(owner_of(view)->walker);
}

static struct managed_threads *listed_threads(struct view *view)
{
    struct runtime_view *owner = owner_of(view);
    struct managed_threads *managed = &owner->walker->managed;
    const struct sampler *sampler = owner->sampler;
    if (!owner->has_listed_threads &&
        !(sampler && managed_threads_are_current(managed, sampler->threads_changed_at)))
        managed_threads_list(managed);
    owner->has_listed_threads = true;
    return managed;
}

static bool read_lock(struct view *view, const struct view_thread *thread, struct lock *lock)
{
    struct lock *monitor = &owner_of(view)->last_monitor;
    struct lock_clues clues = thread->wait.lock;
    if (clues.kind == LOCK_MONITOR && monitor->address && clues.sync_block == monitor->address) {
        *lock = *monitor;
        lock->frames = clues.frames;
        return true;
    }
    struct managed_threads *managed = listed_threads(view);
    bool is_read = lock_read(heap_of(view), managed, thread->tid, clues, lock);
    /* An earlier listing may have come before a new thread had its id. */
    if (is_read && lock->abandoned && managed->listed_at < view->time) {
        managed_threads_list(managed);
        is_read = lock_read(heap_of(view), managed, thread->tid, clues, lock);
    }
    if (is_read && clues.kind == LOCK_MONITOR)
        *monitor = *lock;
    return is_read;
}

static bool has_reader(struct view *view, const struct lock *lock, pid_t tid)
{
    return lock_has_reader(heap_of(view), listed_threads(view), lock, tid);
}

static char *describe_lock(struct view *view, const struct lock *lock)
{
    return lock_describe(heap_of(view), owner_of(view)->walker->sites.clr, lock);
}

static bool has_stayed_blocked(struct view *view, const struct view_thread *thread)
{
    struct sampler *sampler = owner_of(view)->sampler;
    if (!sampler)
        return true;
    struct sampled_thread *sampled = hmget(sampler->threads, thread->tid);
    struct thread_times now;
    return thread_read_times(&sampled->files, &now) && now.slices == sampled->times.slices;
}

static char *synchronization_context(struct view *view, const struct view_thread *thread)
{
    struct heap heap = heap_of(view);
    uint64_t object = managed_thread_object(heap, listed_threads(view), thread->tid);
    uint64_t type = object_type(heap, object_pointer(heap, object, "_synchronizationContext"));
    return type ? names_type(heap.names, type) : NULL;
}

static uint64_t queued_work(struct view *view)
{
    return thread_pool_queued(heap_of(view));
}

static pid_t gc_suspender(struct view *view)
{
    return managed_thread_by_os_id(listed_threads(view), owner_of(view)->gc_suspender);
}

static pid_t gc_blocker(struct view *view)
{
    struct managed_threads *managed = listed_threads(view);
    pid_t suspender = gc_suspender(view);
    ARRAY_EACH (listed, managed->all)
        if (listed->tid != suspender && managed_thread_cooperative(managed, listed->address) &&
            view_find_thread(view, listed->tid))
            return listed->tid;
    return 0;
}

static const struct view_reader reader = {
    .read_lock = read_lock,
    .has_reader = has_reader,
    .describe_lock = describe_lock,
    .has_stayed_blocked = has_stayed_blocked,
    .synchronization_context = synchronization_context,
    .queued_work = queued_work,
    .gc_suspender = gc_suspender,
    .gc_blocker = gc_blocker,
};

void runtime_view_init(struct runtime_view *view, struct walker *walker)
{
    const struct clr *clr = walker->sites.clr;
    *view = (struct runtime_view){
        .view = {.reader = clr->identity.kind == RUNTIME_NATIVE_AOT ? NULL : &reader,
                 .tables = walker->sites.tables,
                 .pid = clr->target->pid,
                 .is_instant = !clr->target->is_live},
        .walker = walker,
    };
}

void runtime_view_deinit(struct runtime_view *view)
{
    arrfree(view->view.threads);
    arrfree(view->names);
    arrfree(view->view.throws.latest);
    arrfree(view->view.allocations);
    arrfree(view->hung_windows);
    cpu_supply_deinit(&view->supply);
}

void runtime_view_begin(struct runtime_view *view, uint32_t gc_suspender)
{
    ARRAY_CLEAR(view->view.threads);
    ARRAY_CLEAR(view->names);
    view->view.time = clock_now();
    view->view.gc = (struct view_gc){.is_paused = gc_suspender != 0};
    view->gc_suspender = gc_suspender;
    view->has_listed_threads = false;
    view->last_monitor = (struct lock){0};
}

static struct thread_activity activity_of(const struct thread_context *context,
                                          const struct sampled_thread *thread)
{
    return (struct thread_activity){
        .is_hot = thread->hot,
        .since_run_ns = (context->slot - thread->ran_slot) * context->interval_ns,
        .cpu_ns = thread->times.cpu_ns,
        .queued_ns = thread->times.queued_ns,
        .age_ns = thread->hot ? thread_age_ns(&thread->status) : 0,
        .last_wait = thread->waited_slot,
        .since_wait_ns = (context->slot - thread->waited_slot) * context->interval_ns,
        .stacks = thread->recent_stacks,
        .stack_count = thread->recent_count,
        .stacks_at_wait = thread->recent_at_wait,
    };
}

static void add_hung_windows(struct runtime_view *view)
{
    const uint64_t period = 250 * MILLISECOND;
    if (view->view.time >= view->next_window_listing) {
        arrfree(view->hung_windows);
        view->hung_windows = hung_windows_of(view->view.pid);
        view->next_window_listing = view->view.time + period;
    }
    ARRAY_EACH (window, view->hung_windows)
        ARRAY_EACH (thread, view->view.threads)
            if (thread->tid == window->tid && !(thread->hung_window && *thread->hung_window))
                thread->hung_window = window->title;
}

void runtime_view_take(struct runtime_view *view, struct sampler *sampler)
{
    const struct gc_watch *gc = &sampler->gc;
    runtime_view_begin(view, gc->suspender);
    view->sampler = sampler;
    view->view.gc.paused_at = gc->paused_at;
    view->view.gc.seen_at = gc->last_poll;
    view->view.gc.was_last_for_large = gc->account.first_cause == GC_CAUSE_LARGE;
    view->view.gc.totals = gc_watch_totals(gc);
    view->view.brief_cpu_ns = sampler->brief.cpu_total;
    uint64_t queued_ns = 0;
    SAMPLER_EACH (entry, sampler) {
        const struct sampled_thread *thread = entry->value;
        size_t name_size = strlen(thread->name) + 1;
        memcpy(arraddnptr(view->names, name_size), thread->name, name_size);
        *arraddnptr(view->view.threads, 1) = (struct view_thread){
            .tid = entry->key,
            .stack = sampled_thread_stack(thread),
            .stack_top = thread->stack_top,
            .is_blocked = thread->parked,
            .is_stopped = thread->parked && thread->accounting.blocked.state == STATE_STOPPED,
            .waits_forever = thread->wait.is_endless || system_call_waits_forever(&thread->call),
            .wait = thread->wait,
            .activity = activity_of(&sampler->context, thread),
        };
        queued_ns += thread->times.queued_ns;
    }
    const char *name = view->names;
    ARRAY_EACH (thread, view->view.threads) {
        thread->name = name;
        name += strlen(name) + 1;
    }
    if (PROCESSES_ARE_WINDOWS)
        add_hung_windows(view);
    cpu_supply_poll(&view->supply, live_target_process(sampler->clr->target), queued_ns);
    view->view.cpus = view->supply.cpus;
}

void runtime_view_add_throw(struct runtime_view *view, const struct exception *exception)
{
    enum { MOST_KEPT = 256 };
    struct view_throws *throws = &view->view.throws;
    throws->count++;
    if (arrlenu(throws->latest) < MOST_KEPT)
        arrput(throws->latest,
               ((struct view_throw){exception->tid, exception->type, exception->stack}));
}

void runtime_view_add_allocation(struct runtime_view *view, const struct allocation *allocation)
{
    enum { MOST_KEPT = 8192 };
    if (arrlenu(view->view.allocations) < MOST_KEPT)
        arrput(view->view.allocations, *allocation);
}

void runtime_view_clear_events(struct runtime_view *view)
{
    ARRAY_CLEAR(view->view.throws.latest);
    ARRAY_CLEAR(view->view.allocations);
}

static void send_note(const struct view *view, uint64_t time_ns, const char *text,
                      struct sink *sink)
{
    SINK_PUT(sink, RECORD_NOTE,
             .note = {time_ns, (uint32_t)view->pid, tables_add_string(view->tables, text)});
}

static void tell_of_refusal(struct runtime_view *view, uint64_t time_ns, struct sink *sink)
{
    if (view->has_told_of_refusal || !view->sampler || !view->sampler->context.has_unseen_threads)
        return;
    view->has_told_of_refusal = true;
    send_note(
        &view->view, time_ns,
        "Running threads cannot be seen, so their time shows as " FRAME_UNKNOWN
        ", and busy threads cannot be found: "
        "ptrace is refused, and perf is denied. Detach any debugger; or run clrlens as root or "
        "with "
        "CAP_SYS_PTRACE; or set kernel.yama.ptrace_scope to 0, or kernel.perf_event_paranoid to 2.",
        sink);
}

/* One that keeps failing is told of whenever the count has doubled. */
static void tell_of_dac_failures(struct runtime_view *view, uint64_t time_ns, struct sink *sink)
{
    struct clr *clr = view->walker->sites.clr;
    unsigned failures = dac_failures(clr->dac);
    if (!failures || failures < 2 * view->dac_failures_told || !clr_alive(clr))
        return;
    view->dac_failures_told = failures;
    AUTO(heap_release)
    char *text = xasprintf("The helper that runs the DAC has hung or crashed %u time%s. The stacks "
                           "that it was to read are marked " FRAME_TRUNCATED ".",
                           failures, failures == 1 ? "" : "s");
    send_note(&view->view, time_ns, text, sink);
}

void runtime_view_tell_obstacles(struct runtime_view *view, uint64_t time_ns, struct sink *sink)
{
    struct walker *walker = view->walker;
    tell_of_refusal(view, time_ns, sink);
    if (clr_uses_dac(walker->sites.clr))
        tell_of_dac_failures(view, time_ns, sink);
    if (!view->view.reader)
        return;
    const char *path;
    while ((path = names_overwritten_file(walker->sites.names, view->overwritten_files_told))) {
        AUTO(heap_release)
        char *text = xasprintf(
            "%s was written over while the process ran, so its methods show as " FRAME_UNKNOWN
            ". That can also crash the process: deploy by renaming a new file into place.",
            path);
        send_note(&view->view, time_ns, text, sink);
        view->overwritten_files_told++;
    }
    if (view->has_told_of_thread_list || managed_threads_readable(&walker->managed) ||
        !clr_alive(walker->sites.clr))
        return;
    view->has_told_of_thread_list = true;
    send_note(&view->view, time_ns,
              "The runtime's list of threads is damaged, not yet made, or of an unknown layout, so "
              "deadlocks, the owners of locks and GC pauses cannot be seen.",
              sink);
}
