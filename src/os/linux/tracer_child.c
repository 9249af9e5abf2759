#include "os/linux/tracer_child.h"

#include <poll.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/clock.h"
#include "os/dump_guard.h"
#include "os/helper.h"
#include "os/linux/register_sets.h"
#include "os/linux/stop_search.h"
#include "os/self.h"

enum { BLIND_COPY = 128 << 10 };

#define CHECK_PERIOD (LONGEST_STALL / 4)

/* A thread that has not stopped by then is asleep in the kernel, or gets no CPU. */
#define LONGEST_STOP (2 * SECOND)

/* Of CPU time from a chosen moment to a yield, and on to the stop. */
#define LONGEST_SPIN (35 * MICROSECOND)

struct child {
    struct stop_table *table;
    struct helper helper;
    bool is_watched; /* it has started the watchdog since it woke */
    struct dump_guards guards;
    struct stop_search search;
};

static uint64_t count_slices(struct slot *slot)
{
    struct thread_times times;
    return thread_read_times(&slot->open.thread, &times) ? times.slices : 0;
}

/* The thread may have blocked since it was looked at. */
static bool is_left_alone(struct slot *slot)
{
    struct thread_call call;
    return thread_read_call(&slot->open.thread, &call) && call.blocked &&
           (slot->is_search || !system_call_survives_stop(&slot->open.process, &call));
}

/* Returns 0, or why the thread was not seized. */
static int seize(struct slot *slot)
{
    const struct thread_copy *copy = &slot->result.copy;
    /* The id may by now be that of another process's thread. */
    if (syscall(SYS_tgkill, copy->pid, copy->tid, 0) != 0 && errno == ESRCH)
        return ESRCH;
    if (is_left_alone(slot))
        return TRACE_BLOCKED;
    return ptrace(PTRACE_SEIZE, copy->tid, 0, 0) == 0 ? 0 : errno;
}

static void end_try(struct child *child, struct slot *slot, int error)
{
    if (error == TRACE_BLOCKED && slot->is_search && slot->period_ns)
        slot->state = SLOT_SOUGHT;
    else
        slot_finish(child->table, slot, error);
}

static void start_watchdog(struct child *child)
{
    if (!child->is_watched)
        helper_set_watchdog(&child->helper, LONGEST_STALL);
    child->is_watched = true;
}

/* For a slot that has entered the guard. */
static void end_stop(struct child *child, struct slot *slot, int error)
{
    dump_guards_leave(&child->guards, slot->result.copy.pid);
    end_try(child, slot, error);
}

static void attach(struct child *child, struct slot *slot)
{
    const struct thread_copy *copy = &slot->result.copy;
    start_watchdog(child);
    preemption_unpin(&child->search.preemption);
    if (!dump_guards_enter(&child->guards, copy->pid)) {
        end_try(child, slot, TRACE_DUMPING);
        return;
    }
    int error = seize(slot);
    if (error) {
        end_stop(child, slot, error);
        return;
    }
    if (!slot->is_search)
        slot->slices = count_slices(slot);
    ptrace(PTRACE_INTERRUPT, copy->tid, 0, 0);
    /* Another CPU may have taken the thread up meanwhile. */
    if (slot->is_search && thread_read_last_run(&slot->open.thread) != slot->stamp)
        slot->stamp = 0;
    slot->interrupted_at = clock_now();
    slot->state = SLOT_ATTACHED;
}

static void restart_failed_call(pid_t tid, const struct user_regs_struct *registers)
{
    if (ptrace_call_result(registers) == -EINTR &&
        system_call_fails_after_stop(ptrace_system_call(registers)))
        ptrace_restart_call(tid);
}

/* The call of a thread that job control stops would have failed anyway. */
static bool by_job_control(const siginfo_t *stop)
{
    int number = stop->si_status & 0xff;
    return number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* A search often loses the CPU to threads that spin and yield, and would undercount them. One that
 * yields just after the chosen moment was spinning then, too. */
static bool was_spinning(struct slot *slot)
{
    struct thread_times times;
    return slot->result.system_call == SYS_sched_yield &&
           thread_read_times(&slot->open.thread, &times) &&
           times.cpu_ns < slot->cpu_ns + LONGEST_SPIN;
}

static int copy_stopped_thread(const struct child *child, struct slot *slot, const siginfo_t *stop)
{
    struct thread_copy *copy = &slot->result.copy;
    struct user_regs_struct registers;
    if (!ptrace_read_registers(copy->tid, &registers))
        return errno;
    if (!by_job_control(stop))
        restart_failed_call(copy->tid, &registers);
    copy->time = clock_now();
    copy->registers = registers_from_ptrace(&registers);
    slot->result.system_call = ptrace_system_call(&registers);
    slot->result.in_kernel = slot->result.system_call >= 0 || ptrace_in_fault(&registers);
    if (!slot->is_search)
        slot->result.was_on_cpu = count_slices(slot) == slot->slices;
    slot->result.stops++;
    if (slot->is_search && was_spinning(slot))
        slot->result.was_on_cpu = true;
    else if (slot->is_search && (!slot->stamp || !trace_shows_work(&slot->result)))
        return TRACE_BLOCKED;
    uint64_t sp = copy->registers.value[REGISTER_SP];
    size_t size = slot->stack_top > sp ? MIN(slot->stack_top - sp, LARGEST_COPY) : BLIND_COPY;
    struct iovec local = {child->table->stacks[slot - child->table->slots], size};
    ssize_t got = process_vm_readv(copy->tid, &local, 1, &(struct iovec){(void *)sp, size}, 1, 0);
    copy->stack = local.iov_base;
    copy->stack_size = (size_t)MAX(got, 0);
    return 0;
}

/* Serves one attached thread that has stopped or ended. False if there is none. */
static bool serve_stop(struct child *child)
{
    /* With WNOWAIT, a signal that the thread was about to take survives even our death. */
    siginfo_t stop = {0};
    if (waitid(P_ALL, 0, &stop, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) || !stop.si_pid)
        return false;
    struct slot *own = NULL;
    EACH_SLOT (slot, child->table)
        if (slot->state == SLOT_ATTACHED && slot->result.copy.tid == stop.si_pid)
            own = slot;
    int error = ESRCH;
    int signal_to_deliver = stop.si_status >> 8 ? 0 : stop.si_status;
    if (stop.si_code != CLD_TRAPPED ||
        dump_guards_keep_stopped(&child->guards, stop.si_pid, signal_to_deliver)) {
        waitpid(stop.si_pid, NULL, WNOHANG | __WALL);
    } else {
        error = own ? copy_stopped_thread(child, own, &stop) : 0;
        ptrace(PTRACE_DETACH, stop.si_pid, 0, (long)signal_to_deliver);
    }
    if (own)
        end_stop(child, own, error);
    return true;
}

static void serve_stops(struct child *child)
{
    while (serve_stop(child))
        continue;
}

/* An exec gives the first thread's id to the thread that called it, and the old bearer of either id
 * is never reported. */
static void give_up_if_gone(struct child *child, struct slot *slot)
{
    if (slot->state != SLOT_ATTACHED || clock_now() < slot->interrupted_at + CHECK_PERIOD ||
        ptrace(PTRACE_INTERRUPT, slot->result.copy.tid, 0, 0) == 0)
        return;
    end_stop(child, slot, ESRCH);
}

/* Sleeps until there is work, a stop or a signal. Returns whether the child was asked to end. */
static bool await_work(const struct child *child, uint64_t patience)
{
    int signals = child->helper.signals;
    struct pollfd wakers[] = {{child->table->work, POLLIN, 0}, {signals, POLLIN, 0}};
    struct timespec timeout = clock_timespec(patience);
    ppoll(wakers, COUNT_OF(wakers), patience == UINT64_MAX ? NULL : &timeout, NULL);
    eventfd_t count;
    if (wakers[0].revents)
        eventfd_read(child->table->work, &count);
    struct signalfd_siginfo received = {0};
    if (wakers[1].revents && read(signals, &received, sizeof received) < 0)
        _exit(1);
    return received.ssi_signo == CLOSING_SIGNAL;
}

/* A slot keeps its files for the next request, which is often for the same thread. Those of a
 * thread that has ended cannot be read, even if another has its id by now. */
static void open_files(struct slot *slot)
{
    const struct thread_copy *ids = &slot->result.copy;
    struct slot_files *open = &slot->open;
    if (open->are_open) {
        if (open->process.pid == ids->pid && open->thread.tid == ids->tid && count_slices(slot))
            return;
        thread_files_close(&open->thread);
        process_close(&open->process);
    }
    process_open(&open->process, ids->pid);
    open->thread = thread_files_of(&open->process, ids->tid);
    open->are_open = true;
    count_slices(slot); /* opens that file, which would be too slow once the thread is seized */
}

static void serve_requests(struct child *child)
{
    EACH_SLOT (slot, child->table) {
        if (slot->state == SLOT_REQUESTED) {
            open_files(slot);
            if (slot->is_search) {
                slot->state = SLOT_SOUGHT;
            } else {
                attach(child, slot);
                serve_stops(child);
            }
        }
        if (slot->state == SLOT_SOUGHT && !slot->period_ns)
            end_try(child, slot, TRACE_BLOCKED);
    }
}

/* When the latest of the stops that are still awaited began; 0 if there is none. */
static uint64_t latest_awaited_stop(struct child *child)
{
    uint64_t latest = 0;
    EACH_SLOT (slot, child->table) {
        give_up_if_gone(child, slot);
        if (slot->state == SLOT_ATTACHED)
            latest = MAX(latest, slot->interrupted_at);
    }
    return latest;
}

static void begin(struct child *child, struct stop_table *table, pid_t parent)
{
    const int kept[] = {table->work, table->results};
    struct helper_setup setup = {"lens-tracer", parent, CLOSING_SIGNAL, kept, COUNT_OF(kept)};
    *child = (struct child){.table = table, .helper = helper_begin(&setup)};
    self_prefer_short_turns();
    stop_search_init(&child->search, table);
    /* They may be those of an earlier child. */
    EACH_SLOT (slot, table)
        slot->open.are_open = false;
}

_Noreturn void tracer_child_run(struct stop_table *table, pid_t parent)
{
    struct child self, *child = &self;
    begin(child, table, parent);
    bool closing = false;
    uint64_t awaited_since = 0;
    for (uint64_t patience = UINT64_MAX;;) {
        closing |= await_work(child, patience);
        struct slot *found = closing ? NULL : stop_search_try(&child->search);
        child->is_watched = false;
        if (awaited_since)
            start_watchdog(child);
        if (found)
            attach(child, found);
        /* Threads that have stopped come first, so that none is held while others are asked. */
        serve_stops(child);
        if (!closing)
            serve_requests(child);
        awaited_since = latest_awaited_stop(child);
        /* Only a tracer's end lets go of a thread that does not stop. The parent starts another. */
        if (awaited_since ? clock_now() > awaited_since + LONGEST_STOP : closing)
            _exit(0);
        patience = dump_guards_update(&child->guards);
        if (!awaited_since && child->is_watched)
            helper_set_watchdog(&child->helper, 0);
        uint64_t until_next = awaited_since ? CHECK_PERIOD : stop_search_prepare(&child->search);
        patience = MIN(patience, until_next);
    }
}
