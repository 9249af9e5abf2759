#include "unwind/waits.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "clr/native_locks.h"
#include "os/system_calls.h"

struct rule {
    const char *prefix; /* of a frame's name */
    enum wait_reason reason;
    enum lock_kind lock;
};

#define THREADING "System.Threading."

/* The framework builds one wait on another, so the outermost frame that matches decides. */
static const struct rule known[] = {
    {THREADING "PortableThreadPool+WorkerThread.WorkerThreadStart", WAIT_UNKNOWN, LOCK_NONE},
    {THREADING "LowLevelLifoSemaphore.", WAIT_WORK, LOCK_NONE},
    {THREADING "Monitor.Wait", WAIT_SIGNAL, LOCK_NONE},
    {"Monitor_Wait", WAIT_SIGNAL, LOCK_NONE},
    {THREADING "Monitor.ObjWait", WAIT_SIGNAL, LOCK_NONE},
    {THREADING "Condition.Wait", WAIT_SIGNAL, LOCK_NONE},
    {THREADING "Lock.", WAIT_LOCK, LOCK_LOCK},
    {THREADING "ReaderWriterLockSlim.EnterRead", WAIT_LOCK, LOCK_READING},
    {THREADING "ReaderWriterLockSlim.TryEnterRead", WAIT_LOCK, LOCK_READING},
    {THREADING "ReaderWriterLockSlim.Enter", WAIT_LOCK, LOCK_WRITING},
    {THREADING "ReaderWriterLockSlim.TryEnter", WAIT_LOCK, LOCK_WRITING},
    {THREADING "ReaderWriterLock.", WAIT_LOCK, LOCK_LEGACY},
    {THREADING "SpinLock.", WAIT_LOCK, LOCK_NONE},
    {THREADING "LowLevelLock.", WAIT_LOCK, LOCK_NONE},
    {THREADING "Thread.Join", WAIT_THREAD, LOCK_JOIN},
    {"ThreadNative_Join", WAIT_THREAD, LOCK_JOIN},
    {THREADING "Thread.Sleep", WAIT_SLEEP, LOCK_NONE},
    {"ThreadNative_Sleep", WAIT_SLEEP, LOCK_NONE},
    {THREADING "WaitHandle.WaitOne", WAIT_SIGNAL, LOCK_MUTEX},
    {THREADING "WaitHandle.", WAIT_SIGNAL, LOCK_NONE},
    {"WaitHandle_Wait", WAIT_SIGNAL, LOCK_NONE},
    {THREADING "WaitSubsystem.Sleep", WAIT_SLEEP, LOCK_NONE},
    {THREADING "WaitSubsystem", WAIT_SIGNAL, LOCK_NONE},
    {THREADING "ManualResetEventSlim.", WAIT_SIGNAL, LOCK_NONE},
    {THREADING "SemaphoreSlim.", WAIT_SIGNAL, LOCK_NONE},
    {THREADING "Tasks.Task.SpinThenBlockingWait", WAIT_TASK, LOCK_NONE},
    {THREADING "Tasks.Task.InternalWait", WAIT_TASK, LOCK_NONE},
    {THREADING "Tasks.Task.Wait", WAIT_TASK, LOCK_NONE},
    {"System.Net.Sockets.SocketAsyncContext.PerformSyncOperation", WAIT_IO, LOCK_NONE},
    {"System.Net.Sockets.SocketPal.", WAIT_IO, LOCK_NONE},
    {"System.GC.Collect", WAIT_GC, LOCK_NONE},
    {"System.GC.WaitForPendingFinalizers", WAIT_THREAD, LOCK_FINALIZERS},
    {"GCInterface_WaitForPendingFinalizers", WAIT_THREAD, LOCK_FINALIZERS},
    {THREADING "TimerQueue.TimerThread", WAIT_WORK, LOCK_NONE},
    {THREADING "PortableThreadPool+GateThread.", WAIT_WORK, LOCK_NONE},
    {THREADING "PortableThreadPool+WaitThread.", WAIT_WORK, LOCK_NONE},
    {THREADING "PortableThreadPool+IOCompletionPoller.", WAIT_WORK, LOCK_NONE},
    {"NtWaitForWorkViaWorkerFactory", WAIT_WORK, LOCK_NONE},
    {"NtUserGetMessage", WAIT_WORK, LOCK_NONE},
    {"NtUserWaitMessage", WAIT_WORK, LOCK_NONE},
    {"System.Net.Sockets.SocketAsyncEngine.EventLoop", WAIT_WORK, LOCK_NONE},
    {"System.Collections.Concurrent.BlockingCollection.TryTake", WAIT_WORK, LOCK_NONE},
    {"System.IO.FileSystemWatcher+", WAIT_WORK, LOCK_NONE},
    {"System.Diagnostics.Tracing.CounterGroup.PollForValues", WAIT_WORK, LOCK_NONE},
    {"Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Infrastructure.Heartbeat.TimerLoop",
     WAIT_WORK, LOCK_NONE},
    {"Microsoft.Extensions.Logging.Console.ConsoleLoggerProcessor.TryDequeue", WAIT_WORK,
     LOCK_NONE},
    {"Microsoft.Extensions.Hosting.HostingAbstractionsHostExtensions.Run", WAIT_WORK, LOCK_NONE},
};

static const struct rule *const pool_worker = &known[0], *const pool_idle = &known[1],
                                *const first_monitor_wait = &known[2],
                                *const last_monitor_wait = &known[4];

/* A frame further than this from the last match is a caller, no longer part of the wait. */
enum { LONGEST_GAP = 6 };

/* On Windows, a function may keep its arguments or registers at the bottom of its caller's frame.
 */
enum { HOME_BYTES = 32 };

void wait_rules_deinit(struct wait_rules *rules)
{
    arrfree(rules->by_frame);
}

static const struct rule *rule_of(struct wait_rules *rules, const struct tables *tables,
                                  uint32_t frame)
{
    enum { NOT_YET_KNOWN = UINT8_MAX };
    while (arrlenu(rules->by_frame) <= frame)
        arrput(rules->by_frame, NOT_YET_KNOWN);
    uint8_t *index = &rules->by_frame[frame];
    if (*index == NOT_YET_KNOWN)
        for (*index = 0; *index < COUNT_OF(known) &&
                         !text_starts_with(tables_frame_name(tables, frame), known[*index].prefix);)
            ++*index;
    return *index < COUNT_OF(known) ? &known[*index] : NULL;
}

struct frame_facts {
    struct wait wait;
    size_t first_managed; /* the number of frames, if there is none */
    size_t first_match;   /* likewise */
    const struct rule *deciding;
};

static struct frame_facts read_frames(struct wait_rules *rules, const struct walker *walker)
{
    const struct tables *tables = walker->sites.tables;
    size_t count = arrlenu(walker->frames), last_match = 0;
    struct frame_facts facts = {.first_managed = count, .first_match = count};
    bool settled = false;
    for (size_t i = 0; i < count; i++) {
        struct frame frame = tables_frame(tables, walker->frames[i].frame);
        const struct rule *rule = rule_of(rules, tables, walker->frames[i].frame);
        if (frame.kind == FRAME_MANAGED && facts.first_managed == count)
            facts.first_managed = last_match = i;
        facts.wait.pool_worker |= rule == pool_worker;
        facts.wait.pool_idle |= rule == pool_idle;
        settled |= frame.application || frame.library ||
                   (i > facts.first_managed && i > last_match + LONGEST_GAP);
        if (settled || !rule || rule == pool_worker ||
            (facts.wait.reason == WAIT_LOCK && rule->reason != WAIT_LOCK))
            continue;
        facts.first_match = MIN(facts.first_match, i);
        facts.deciding = rule;
        facts.wait.reason = rule->reason;
        facts.wait.lock.kind = rule->lock;
        /* Microsoft's compiler leaves the awaited Thread only in the frame of Join's caller. */
        bool needs_caller = walker->sites.clr->target->is_windows && rule->lock == LOCK_JOIN &&
                            (frame.kind != FRAME_MANAGED || !walker->frames[i].pc);
        facts.wait.lock.frames.end = walker->frames[MIN(i + 1 + needs_caller, count - 1)].sp;
        last_match = i;
    }
    return facts;
}

/* Whether one of the C library's few frames, at the top of the stack, has this in its name. */
static bool is_in_function(const struct walker *walker, const struct frame_facts *facts,
                           const char *part)
{
    enum { LIBC_FRAMES = 5 };
    for (size_t i = 0; i < MIN(facts->first_managed, LIBC_FRAMES); i++)
        if (strstr(tables_frame_name(walker->sites.tables, walker->frames[i].frame), part))
            return true;
    return false;
}

/* On Windows: the frames that RtlEnterCriticalSection has called. Empty if the thread is not there.
 */
static struct address_range section_frames(const struct walker *walker,
                                           const struct frame_facts *facts)
{
    enum { NTDLL_FRAMES = 6 };
    const struct walked_frame *frames = walker->frames;
    for (size_t i = 1; i < MIN(facts->first_managed, NTDLL_FRAMES); i++)
        if (strcmp(tables_frame_name(walker->sites.tables, frames[i].frame),
                   "RtlEnterCriticalSection") == 0)
            return (struct address_range){frames[0].sp, frames[i].sp + HOME_BYTES};
    return (struct address_range){0};
}

static enum wait_reason reason_of_call(const struct walker *walker, const struct frame_facts *facts,
                                       const struct thread_call *call)
{
    enum call_purpose purpose = call->purpose;
    if (purpose == CALL_RESTARTED && is_in_function(walker, facts, "poll"))
        return WAIT_IO;
    if (purpose == CALL_RESTARTED && is_in_function(walker, facts, "sleep"))
        return WAIT_SLEEP;
    if (purpose == CALL_POLL || purpose == CALL_TRANSFER)
        return WAIT_IO;
    return purpose == CALL_SLEEP ? WAIT_SLEEP : WAIT_UNKNOWN;
}

static bool reads_as(struct walker *walker, pid_t tid, struct lock_clues clues, struct lock *lock)
{
    return managed_thread_address(&walker->managed, tid) &&
           lock_read(walker_heap(walker), &walker->managed, tid, clues, lock);
}

static struct monitor_wait monitor_wait_of(struct walker *walker, pid_t tid,
                                           struct address_range frames)
{
    return lock_monitor_wait(&walker->managed, tid, &walker->view.memory, frames);
}

/* Up to .NET 9, Join, Sleep and Monitor.Wait enter the runtime through unnamed functions. Once the
 * JIT has inlined the method itself, no frame tells them apart. */
static void classify_inlined_wait(struct walker *walker, pid_t tid, size_t first_managed,
                                  struct wait *wait)
{
    enum { JOIN_FRAMES = 2 };
    struct lock_clues join = {.kind = LOCK_JOIN, .frames = wait->lock.frames};
    join.frames.start = walker->frames[first_managed - MIN(first_managed, JOIN_FRAMES)].sp;
    struct lock lock;
    if (monitor_wait_of(walker, tid, wait->lock.frames).is_wait) {
        wait->reason = WAIT_SIGNAL;
    } else if (reads_as(walker, tid, join, &lock)) {
        wait->reason = WAIT_THREAD;
        wait->lock = join;
    } else {
        wait->reason = WAIT_SLEEP;
    }
}

/* For a thread that the runtime holds up: for a GC, or until another thread's work is done. */
static void classify_imposed_wait(struct walker *walker, pid_t tid, bool is_in_mutex,
                                  struct wait *wait)
{
    struct managed_threads *managed = &walker->managed;
    struct lock_clues clues = {.kind = LOCK_RUNTIME, .futex = wait->lock.futex};
    bool has_sections = managed->clr->layout.lock.section_condition != LAYOUT_NONE;
    struct lock lock;
    bool is_owned = (has_sections || is_in_mutex) && reads_as(walker, tid, clues, &lock);
    uint32_t suspender = managed_threads_suspender(managed);
    wait->imposed = true;
    if (suspender && (!is_owned || lock.owner == managed_thread_by_os_id(managed, suspender))) {
        wait->reason = WAIT_GC;
    } else if (is_owned) {
        wait->reason = WAIT_LOCK;
        wait->lock = clues;
    }
}

/* Older runtimes give their own threads no names. */
static bool is_unnamed_runtime_thread(const struct walker *walker)
{
    const struct clr *clr = walker->sites.clr;
    ARRAY_EACH (walked, walker->frames)
        if (clr_uses_dac(clr) && range_holds(clr->runtime.code, walked->pc))
            return true;
    return false;
}

static struct wait classify(struct wait_rules *rules, struct walker *walker, pid_t tid,
                            bool is_runtime_thread, const struct thread_call *call)
{
    if (!arrlenu(walker->frames))
        return (struct wait){0};
    struct frame_facts facts = read_frames(rules, walker);
    struct wait wait = facts.wait;
    wait.lock.frames.start = walker->frames[0].sp;
    if (wait.lock.frames.end && walker->sites.clr->target->is_windows)
        wait.lock.frames.end += HOME_BYTES;
    wait.lock.futex = system_call_futex(call);
    if (facts.first_managed == arrlenu(walker->frames) &&
        (is_runtime_thread || is_unnamed_runtime_thread(walker)))
        return (struct wait){.reason = WAIT_WORK};

    /* Entering a Monitor and waiting for a GC leave no telling frame, so ask the runtime.
     * Monitor.Wait ends by entering its Monitor again. */
    bool unexplained = facts.first_match > facts.first_managed;
    bool in_monitor_wait = facts.deciding && facts.deciding >= first_monitor_wait &&
                           facts.deciding <= last_monitor_wait;
    bool is_in_mutex =
        wait.lock.futex && (is_in_function(walker, &facts, "pthread_mutex_lock") ||
                            is_in_function(walker, &facts, "pthread_mutex_timedlock"));
    struct address_range in_section = section_frames(walker, &facts);
    if (in_section.end) {
        wait.lock.futex = native_lock_find_section(&walker->managed, tid, in_section);
        is_in_mutex = wait.is_endless = true;
    }
    if ((unexplained || in_monitor_wait) && walker_in_runtime(walker)) {
        struct lock_clues native = {
            .frames = {walker->frames[0].sp, walker->frames[facts.first_managed].sp},
            .futex = wait.lock.futex};
        struct monitor_wait monitor = monitor_wait_of(walker, tid, native.frames);
        if (monitor.sync_block && !monitor.is_wait) {
            native.sync_block = monitor.sync_block;
            native.kind = LOCK_MONITOR;
            return (struct wait){.reason = WAIT_LOCK,
                                 .lock = native,
                                 .pool_worker = wait.pool_worker,
                                 .is_endless = call->purpose == CALL_WAIT && monitor.is_endless};
        }
        if (unexplained && !managed_thread_asked_to_wait(&walker->managed, tid)) {
            classify_imposed_wait(walker, tid, is_in_mutex, &wait);
            if (wait.reason == WAIT_GC)
                return (struct wait){
                    .reason = WAIT_GC, .pool_worker = wait.pool_worker, .imposed = true};
        } else if (unexplained && !wait.reason) {
            wait.lock = native;
            classify_inlined_wait(walker, tid, facts.first_managed, &wait);
        }
    } else if (is_in_mutex && !wait.reason) {
        wait.reason = WAIT_LOCK;
        wait.lock.kind = LOCK_NATIVE;
    }
    if (!wait.reason)
        wait.reason = reason_of_call(walker, &facts, call);
    return wait;
}

struct wait wait_classify(struct wait_rules *rules, struct walker *walker, pid_t tid,
                          bool is_runtime_thread, const struct thread_call *call)
{
    struct wait wait = classify(rules, walker, tid, is_runtime_thread, call);
    wait.is_finalizer = !wait.pool_worker && wait.reason != WAIT_WORK &&
                        tid == managed_threads_finalizer(&walker->managed);
    return wait;
}
