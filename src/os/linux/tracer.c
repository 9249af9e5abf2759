/* The side of the tracer that runs in clrlens. */
#include "os/tracer.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/clock.h"
#include "os/helper.h"
#include "os/linux/preemption.h"
#include "os/linux/tracer_child.h"
#include "os/pages.h"

/* Sought threads keep their slots for long, so they get only some. */
enum { MOST_SOUGHT = SLOT_COUNT / 2 };

struct tracer {
    struct stop_table *table;
    pid_t child;
    bool queued, may_seek;
    unsigned outstanding, sought;
};

struct tracer *tracer_create(void)
{
    struct tracer *tracer = xcalloc(1, sizeof *tracer);
    tracer->table = pages_reserve_shared(sizeof *tracer->table);
    if (!tracer->table)
        out_of_memory();
    tracer->may_seek = preemption_is_possible();
    tracer->table->work = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    tracer->table->results = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return tracer;
}

/* A child that is still waiting for some thread is left to end by itself. */
static void close_child(pid_t child)
{
    kill(child, CLOSING_SIGNAL);
    uint64_t deadline = clock_now() + LONGEST_STALL;
    while (waitpid(child, NULL, WNOHANG) == 0 && clock_now() < deadline)
        clock_sleep_until(clock_now() + 100 * MICROSECOND);
}

void tracer_destroy(struct tracer *tracer)
{
    if (tracer->child > 0)
        close_child(tracer->child);
    fd_release(&tracer->table->work);
    fd_release(&tracer->table->results);
    pages_release(tracer->table, sizeof *tracer->table);
    free(tracer);
}

/* Prefers the one that has the thread's files open. */
static struct slot *free_slot(const struct tracer *tracer, pid_t tid)
{
    struct slot *first = NULL;
    EACH_SLOT (slot, tracer->table) {
        if (slot->state == SLOT_FREE && (!first || slot->result.copy.tid == tid))
            first = slot;
    }
    return first;
}

/* `period_ns` is 0 for a thread that is tried only once. */
static bool enqueue(struct tracer *tracer, pid_t pid, pid_t tid, uint64_t stack_top,
                    uint64_t period_ns)
{
    struct slot *slot = free_slot(tracer, tid);
    if (!slot)
        return false;
    slot->stack_top = stack_top;
    slot->is_search = period_ns != 0;
    slot->period_ns = period_ns;
    slot->result = (struct trace_result){.copy = {.pid = pid, .tid = tid}};
    slot->state = SLOT_REQUESTED;
    tracer->queued = true;
    tracer->outstanding++;
    tracer->sought += period_ns != 0;
    return true;
}

bool tracer_request(struct tracer *tracer, pid_t pid, pid_t tid, uint64_t stack_top)
{
    return enqueue(tracer, pid, tid, stack_top, 0);
}

bool tracer_seek(struct tracer *tracer, pid_t pid, pid_t tid, uint64_t stack_top,
                 uint64_t period_ns)
{
    return tracer->may_seek && tracer->sought < MOST_SOUGHT &&
           enqueue(tracer, pid, tid, stack_top, period_ns);
}

void tracer_pace_search(struct tracer *tracer, pid_t tid, uint64_t period_ns)
{
    EACH_SLOT (slot, tracer->table)
        if (slot->state != SLOT_FREE && slot->result.copy.tid == tid)
            slot->period_ns = period_ns;
}

static void fail_outstanding(struct tracer *tracer, int error)
{
    EACH_SLOT (slot, tracer->table)
        if (slot->state != SLOT_FREE && slot->state != SLOT_DONE)
            slot_finish(tracer->table, slot, error);
}

void tracer_start(struct tracer *tracer)
{
    if (tracer->child > 0)
        return;
    pid_t parent = getpid();
    tracer->child = helper_fork();
    if (tracer->child == 0)
        tracer_child_run(tracer->table, parent);
    if (tracer->child < 0)
        fail_outstanding(tracer, errno);
}

void tracer_submit(struct tracer *tracer)
{
    if (!tracer->outstanding)
        return;
    if (tracer->child > 0 && waitpid(tracer->child, NULL, WNOHANG) != 0) {
        tracer->child = 0;
        fail_outstanding(tracer, ETIMEDOUT);
    }
    if (!tracer->queued)
        return;
    tracer->queued = false;
    eventfd_write(tracer->table->work, 1);
    tracer_start(tracer);
}

bool tracer_busy(const struct tracer *tracer)
{
    return tracer->outstanding != 0;
}

void tracer_wait(struct tracer *tracer, uint64_t deadline)
{
    uint64_t now = clock_now();
    struct timespec patience = clock_timespec(deadline - MIN(now, deadline));
    eventfd_t count;
    if (ppoll(&(struct pollfd){tracer->table->results, POLLIN, 0}, 1, &patience, NULL) > 0)
        eventfd_read(tracer->table->results, &count);
}

bool tracer_collect(struct tracer *tracer, struct trace_result *result)
{
    if (!tracer->outstanding)
        return false;
    EACH_SLOT (slot, tracer->table) {
        if (slot->state != SLOT_DONE)
            continue;
        *result = slot->result;
        slot->state = SLOT_FREE;
        tracer->outstanding--;
        tracer->sought -= slot->is_search;
        return true;
    }
    return false;
}

bool tracer_available(void)
{
    /* There is no thread 0, so where the call is let through it fails with ESRCH. */
    return ptrace(PTRACE_INTERRUPT, 0, 0, 0) != 0 && errno == ESRCH;
}
