/* A thread is copied by suspending it. That makes no call fail, and keeps no debugger or dump out,
 * so it is done here and at once. suspension.h sees to it that the thread runs on. */
#include "os/tracer.h"

#include "base/alloc.h"
#include "os/clock.h"
#include "os/windows/suspension.h"

enum { MOST_REQUESTS = 256, STACK_COPY_SIZE = 64 << 10 };

struct request {
    struct trace_result result;
    uint8_t *stack; /* on the heap, with room for the Thread after it; kept for the next request */
};

/* Requests are made, served and collected in order. */
struct tracer {
    struct request requests[MOST_REQUESTS];
    size_t made, served, collected;
};

struct tracer *tracer_create(void)
{
    return xcalloc(1, sizeof(struct tracer));
}

void tracer_destroy(struct tracer *tracer)
{
    for (size_t i = 0; i < MOST_REQUESTS; i++)
        free(tracer->requests[i].stack);
    free(tracer);
}

void tracer_start(struct tracer *tracer)
{
    (void)tracer;
    suspension_prepare();
}

bool tracer_request(struct tracer *tracer, pid_t pid, pid_t tid, uint64_t stack_top)
{
    (void)stack_top;
    if (tracer->collected == tracer->made)
        tracer->made = tracer->served = tracer->collected = 0;
    if (tracer->made == MOST_REQUESTS)
        return false;
    struct request *request = &tracer->requests[tracer->made++];
    request->result = (struct trace_result){.system_call = -1, .copy = {.pid = pid, .tid = tid}};
    if (!request->stack)
        request->stack = xrealloc(NULL, STACK_COPY_SIZE + RUNTIME_THREAD_SIZE);
    return true;
}

bool tracer_seek(struct tracer *tracer, pid_t pid, pid_t tid, uint64_t stack_top,
                 uint64_t period_ns)
{
    (void)tracer, (void)pid, (void)tid, (void)stack_top, (void)period_ns;
    return false;
}

void tracer_pace_search(struct tracer *tracer, pid_t tid, uint64_t period_ns)
{
    (void)tracer, (void)tid, (void)period_ns;
}

/* Reading the registers also waits until the thread has stopped. Returns an errno value. */
static int copy_suspended(struct open_thread *thread, enum run_state state, struct request *request)
{
    struct trace_result *result = &request->result;
    struct thread_call call;
    if (!open_thread_read_call(thread, &call))
        return ESRCH;
    bool may_work_in_kernel = call.purpose == CALL_TRANSFER && state == RUN_ON_CPU;
    if (call.blocked && !may_work_in_kernel)
        return TRACE_BLOCKED;
    result->system_call = call.number;
    result->was_on_cpu = state != RUN_QUEUED;
    result->stops = 1;
    result->copy.time = clock_now();
    result->copy.registers = call.registers;
    result->copy.stack = request->stack;
    result->copy.stack_size = open_thread_read_stack(thread, call.registers.value[REGISTER_SP],
                                                     request->stack, STACK_COPY_SIZE);
    uint8_t *runtime_thread = request->stack + STACK_COPY_SIZE;
    if (thread->runtime_thread && memory_read(&thread->process.memory, thread->runtime_thread,
                                              runtime_thread, RUNTIME_THREAD_SIZE))
        result->copy.runtime_thread = runtime_thread;
    thread->was_caught_running = true;
    return 0;
}

static int serve(struct request *request)
{
    AUTO(open_thread_release)
    struct open_thread *thread =
        open_thread_get(request->result.copy.pid, request->result.copy.tid);
    if (!thread)
        return errno;
    enum run_state state = open_thread_state(thread);
    if (state == RUN_WAITING || thread_suspend_count(thread->handle))
        return TRACE_BLOCKED;
    if (!suspension_begin(thread))
        return errno;
    int error = copy_suspended(thread, state, request);
    suspension_end(thread);
    return error;
}

/* If we lost our CPU now, a thread would stay suspended until we had one again. */
void tracer_submit(struct tracer *tracer)
{
    if (tracer->served == tracer->made)
        return;
    int failure = suspension_prepare() ? 0 : errno;
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL);
    while (tracer->served < tracer->made) {
        struct request *request = &tracer->requests[tracer->served++];
        request->result.error = failure ? failure : serve(request);
    }
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_NORMAL);
}

bool tracer_busy(const struct tracer *tracer)
{
    return tracer->collected < tracer->made;
}

void tracer_wait(struct tracer *tracer, uint64_t deadline)
{
    (void)deadline;
    tracer_submit(tracer);
}

bool tracer_collect(struct tracer *tracer, struct trace_result *result)
{
    if (tracer->collected == tracer->served)
        return false;
    *result = tracer->requests[tracer->collected++].result;
    return true;
}

bool tracer_available(void)
{
    return true;
}
