#include "unwind/waits.h"

#include "base/alloc.h"
#include "base/text.h"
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
    {THREADING "Lock.", WAIT_LOCK, LOCK_LOCK},
    {THREADING "ReaderWriterLockSlim.EnterRead", WAIT_LOCK, LOCK_READING},
    {THREADING "ReaderWriterLockSlim.TryEnterRead", WAIT_LOCK, LOCK_READING},
    {THREADING "ReaderWriterLockSlim.Enter", WAIT_LOCK, LOCK_WRITING},
    {THREADING "ReaderWriterLockSlim.TryEnter", WAIT_LOCK, LOCK_WRITING},
    {THREADING "ReaderWriterLock.", WAIT_LOCK, LOCK_NONE},
    {THREADING "SpinLock.", WAIT_LOCK, LOCK_NONE},
    {THREADING "LowLevelLock.", WAIT_LOCK, LOCK_NONE},
    {THREADING "Thread.Join", WAIT_THREAD, LOCK_JOIN},
    {"ThreadNative_Join", WAIT_THREAD, LOCK_JOIN},
    {THREADING "Thread.Sleep", WAIT_SLEEP, LOCK_NONE},
    {"ThreadNative_Sleep", WAIT_SLEEP, LOCK_NONE},
    {THREADING "WaitHandle.", WAIT_SIGNAL, LOCK_NONE},
    {THREADING "ManualResetEventSlim.", WAIT_SIGNAL, LOCK_NONE},
    {THREADING "SemaphoreSlim.", WAIT_SIGNAL, LOCK_NONE},
    {THREADING "Tasks.Task.SpinThenBlockingWait", WAIT_TASK, LOCK_NONE},
    {THREADING "Tasks.Task.InternalWait", WAIT_TASK, LOCK_NONE},
    {THREADING "Tasks.Task.Wait", WAIT_TASK, LOCK_NONE},
    {"System.Net.Sockets.SocketAsyncContext.PerformSyncOperation", WAIT_IO, LOCK_NONE},
    {"System.GC.Collect", WAIT_GC, LOCK_NONE},
    {"System.GC.WaitForPendingFinalizers", WAIT_GC, LOCK_NONE},
    {THREADING "TimerQueue.TimerThread", WAIT_WORK, LOCK_NONE},
    {THREADING "PortableThreadPool+GateThread.", WAIT_WORK, LOCK_NONE},
    {THREADING "PortableThreadPool+WaitThread.", WAIT_WORK, LOCK_NONE},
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
                                *const monitor_wait = &known[2];

/* A frame further than this from the last match is a caller, no longer part of the wait. */
enum { LONGEST_GAP = 6 };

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
        facts.wait.lock = rule->lock;
        facts.wait.frames.end = walker->frames[MIN(i + 1, count - 1)].sp;
        last_match = i;
    }
    return facts;
}

static enum wait_reason reason_of_call(const struct thread_call *call)
{
    enum call_purpose purpose = system_call_purpose(call->number);
    if (purpose == CALL_POLL || purpose == CALL_TRANSFER)
        return WAIT_IO;
    return purpose == CALL_SLEEP ? WAIT_SLEEP : WAIT_UNKNOWN;
}

struct wait wait_classify(struct wait_rules *rules, struct walker *walker, pid_t tid,
                          bool is_runtime_thread, const struct thread_call *call)
{
    if (!arrlenu(walker->frames))
        return (struct wait){0};
    struct frame_facts facts = read_frames(rules, walker);
    struct wait wait = facts.wait;
    wait.frames.start = walker->frames[0].sp;
    if (facts.first_managed == arrlenu(walker->frames) && is_runtime_thread)
        return (struct wait){.reason = WAIT_WORK};

    /* Entering a Monitor and waiting for a GC leave no telling frame, so ask the runtime.
     * Monitor.Wait ends by entering its Monitor again. */
    bool unexplained = facts.first_match > facts.first_managed;
    if ((unexplained || facts.deciding == monitor_wait) && walker_in_runtime(walker)) {
        struct address_range native = {wait.frames.start, walker->frames[facts.first_managed].sp};
        if (lock_awaited_monitor(&walker->managed, tid, native))
            return (struct wait){WAIT_LOCK, LOCK_MONITOR, native, wait.pool_worker, false, false};
        if (unexplained && managed_threads_suspender(&walker->managed))
            return (struct wait){
                .reason = WAIT_GC, .pool_worker = wait.pool_worker, .imposed = true};
        wait.imposed = unexplained;
    }
    if (!wait.reason)
        wait.reason = reason_of_call(call);
    return wait;
}
