#include "os/thread.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/nt_calls.h"
#include "os/rights.h"
#include "os/windows/open_thread.h"

struct thread_files thread_files_of(const struct process *process, pid_t tid)
{
    return (struct thread_files){.process = process, .tid = tid};
}

void thread_files_trim(struct thread_files *files)
{
    if (files->open)
        handle_release(&files->open->state_change);
}

void thread_files_close(struct thread_files *files)
{
    open_thread_release(&files->open);
}

/* NULL if it has ended. */
static struct open_thread *live_thread(struct thread_files *files)
{
    if (!files->open)
        files->open = open_thread_get(files->process->pid, files->tid);
    return files->open && !has_ended(files->open->handle) ? files->open : NULL;
}

/* A thread that leaves its wait writes to the frames of its callers, or calls over them. */
static uint64_t hash_stack(struct open_thread *thread)
{
    uint8_t bytes[8192];
    uint64_t sp = thread->call.registers.value[REGISTER_SP];
    return hash_bytes(bytes, open_thread_read_stack(thread, sp, bytes, sizeof bytes));
}

bool thread_read_times(struct thread_files *files, struct thread_times *times)
{
    struct open_thread *thread = live_thread(files);
    if (!thread)
        return false;
    struct thread_reading reading = open_thread_read(thread);
    bool has_stack_changed =
        thread_account_needs_stack(&thread->account) && hash_stack(thread) != thread->stack_hash;
    thread_account_update(&thread->account, reading, has_stack_changed);
    *times = thread->account.times;
    return true;
}

/* Windows counts a thread's switches, but not by their cause. */
uint64_t thread_count_waits(struct thread_files *files)
{
    (void)files;
    return 0;
}

/* GetThreadDescription came with Windows 10, version 1607. */
static void read_name(HANDLE thread, char *name, size_t capacity)
{
    typedef HRESULT WINAPI describer(HANDLE, wchar_t **);
    static describer *describe;
    if (!describe)
        describe = (describer *)system_function(L"kernelbase.dll", "GetThreadDescription");
    wchar_t *wide;
    if (!describe || FAILED(describe(thread, &wide)))
        return;
    AUTO(heap_release) char *text = text_from_wide(wide);
    /* A thread that has ended since it was found alive may have lost its description. */
    if (*text)
        snprintf(name, capacity, "%s", text);
    LocalFree(wide);
}

/* The runtime suspends threads for a moment, also those that wait. */
static char state_of(const struct open_thread *thread)
{
    if (!thread->account.is_parked)
        return 'R';
    if (!thread_suspend_count(thread->handle))
        return 'S';
    if (process_is_stopped(&thread->process))
        return 'T';
    return thread->call.number < 0 ? 't' : 'S';
}

bool thread_read_status(struct thread_files *files, struct thread_status *status)
{
    struct open_thread *thread = live_thread(files);
    if (!thread)
        return false;
    read_name(thread->handle, status->name, sizeof status->name);
    status->started = thread->created;
    status->cpu =
        thread->account.last.state == RUN_QUEUED ? THREAD_HAS_NO_CPU : (unsigned)files->tid;
    status->state = state_of(thread);
    return true;
}

uint64_t thread_age_ns(const struct thread_status *status)
{
    uint64_t now = clock_utc();
    return now - MIN(now, status->started);
}

/* Where the system gives no states, a thread that the tracer has just caught running is left to the
 * tracer, which would tell if it had begun to wait. */
static bool may_wait(struct open_thread *thread)
{
    enum run_state state = thread->account.last.state;
    bool was_caught_running = thread->was_caught_running;
    thread->was_caught_running = false;
    return state == RUN_WAITING || (state == RUN_UNKNOWN && !was_caught_running);
}

static bool is_waiting(struct open_thread *thread, const struct thread_call *call)
{
    return call->blocked || thread_suspend_count(thread->handle) ||
           (thread->account.last.state == RUN_WAITING && call->purpose != CALL_YIELD);
}

/* The registers are read twice, so that the hash between them is known to be of this wait. */
static void try_to_park(struct open_thread *thread)
{
    struct thread_call *call = &thread->call, again;
    if (!open_thread_read_call(thread, call) || !is_waiting(thread, call))
        return;
    thread->stack_hash = hash_stack(thread);
    if (!open_thread_read_call(thread, &again) ||
        again.registers.value[REGISTER_PC] != call->registers.value[REGISTER_PC] ||
        again.registers.value[REGISTER_SP] != call->registers.value[REGISTER_SP])
        return;
    call->blocked = true;
    thread_account_park(&thread->account);
}

bool thread_read_call(struct thread_files *files, struct thread_call *call)
{
    *call = (struct thread_call){.number = -1};
    struct thread_times times;
    if (!files->open && !thread_read_times(files, &times))
        return false;
    struct open_thread *thread = files->open;
    if (!thread->account.is_parked && may_wait(thread))
        try_to_park(thread);
    if (thread->account.is_parked)
        *call = thread->call;
    return true;
}

bool threads_check_access(const struct process *process, struct error *err)
{
    AUTO(array_release) pid_t *tids = process_list_threads(process);
    AUTO(open_thread_release)
    struct open_thread *thread = open_thread_get(process->pid, tids ? *tids : 0);
    return thread || errno != EPERM || rights_explain(process, err);
}
