#include "os/exit_hold.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/clock.h"
#include "os/helper.h"
#include "os/linux/register_sets_x64.h"
#include "os/signals.h"
#include "os/tracer.h"

enum { MOST_HOLDS = 1024, MOST_WAITERS = 64, WAITER_STACK_SIZE = 256 << 10, RETRY_MS = 1 };

#define LONGEST_HOLD (500 * MILLISECOND)

/* A process that outlives its sign by this much is not dying: someone else removed the file. */
#define LONGEST_DEATH (500 * MILLISECOND)

#define LONGEST_STALL (500 * MILLISECOND)
#define LONGEST_REAL_TIME_RUN (200 * MILLISECOND)

enum hold_state {
    HOLD_OVER,
    HOLD_WAITING,  /* for the sign */
    HOLD_SEIZED,   /* the threads are traced, and run on */
    HOLD_HELD,     /* they have stopped in their exit */
    HOLD_RELEASED, /* the parent has read what it wants */
};

/* In shared memory. The parent fills the first part, and the helper the second. */
struct exit_hold {
    atomic_int state;
    pid_t pid;
    uint64_t start_time; /* tells it from a later process with its id */
    int sign, watch;
    bool may_seize;
    bool is_init;   /* the first process of its PID namespace */
    bool is_closed; /* it is free once the helper is done with it */

    atomic_bool is_signed, has_status;
    uint64_t deadline;
    unsigned running; /* threads that were seized, and have neither stopped in exit nor ended */
    bool has_crashed, knows_dumper;
    pid_t signalled; /* the thread that last took a signal of a crash */
    struct held_exit exit;
};

struct shared {
    atomic_size_t used;
    struct exit_hold holds[MOST_HOLDS];
};

struct exit_holder {
    struct shared *shared;
    pid_t child;
    int signs; /* inotify */
};

#define EACH_HOLD(hold, holder)                                                                    \
    for (struct exit_hold *hold = (holder)->shared->holds;                                         \
         hold < (holder)->shared->holds + (holder)->shared->used; hold++)

static bool advance(struct exit_hold *hold, int from, int to)
{
    return atomic_compare_exchange_strong(&hold->state, &from, to);
}

static bool is_tracing(const struct exit_hold *hold)
{
    int state = hold->state;
    return state == HOLD_SEIZED || state == HOLD_HELD || state == HOLD_RELEASED;
}

/* The helper's side. */

static void seize(struct exit_hold *hold, pid_t tid)
{
    hold->running += ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACEEXIT) == 0;
}

/* It is repeated, for new threads and for any that the sampler's tracer had at that instant. */
static void seize_threads(struct exit_hold *hold)
{
    AUTO(process_close) struct process process;
    process_open(&process, hold->pid);
    AUTO(array_release) pid_t *tids = process_list_threads(&process);
    ARRAY_EACH (tid, tids)
        seize(hold, *tid);
}

static char *read_thread_stat(pid_t pid, pid_t tid)
{
    AUTO(process_close) struct process process;
    process_open(&process, pid);
    AUTO(heap_release) char *path = xasprintf("task/%d/stat", tid);
    return process_read_file(&process, path);
}

static void take_sign(struct exit_hold *hold)
{
    hold->is_signed = true;
    if (!hold->may_seize || !advance(hold, HOLD_WAITING, HOLD_SEIZED))
        return;
    /* The process's memory is read through its first thread, so that one comes before all else. */
    seize(hold, hold->pid);
    seize_threads(hold);
    hold->deadline = clock_now() + LONGEST_DEATH;
    AUTO(array_release) char *stat = read_thread_stat(hold->pid, hold->pid);
    if (stat && stat_number(stat, STAT_THREADS) &&
        stat_number(stat, STAT_START_TIME) != hold->start_time)
        _exit(0);
}

static void read_signs(const struct exit_holder *holder)
{
    /* An event of a watched file carries no name. */
    for (struct inotify_event event; read(holder->signs, &event, sizeof event) == sizeof event;)
        EACH_HOLD(hold, holder)
    if (hold->state == HOLD_WAITING && hold->watch == event.wd)
        take_sign(hold);
}

static struct exit_hold *hold_of_thread(const struct exit_holder *holder, pid_t tid)
{
    EACH_HOLD(hold, holder)
    if (is_tracing(hold) && (syscall(SYS_tgkill, hold->pid, tid, 0) == 0 || errno == EPERM))
        return hold;
    return NULL;
}

/* The kernel marks the thread that took a signal such as SIGABRT, even if no core is written. */
static bool has_dumped_core(pid_t pid, pid_t tid)
{
    enum { DUMPED_CORE = 0x200 };
    AUTO(array_release) char *stat = read_thread_stat(pid, tid);
    return stat && stat_number(stat, STAT_FLAGS) & DUMPED_CORE;
}

static void read_crashing_thread(struct exit_hold *hold, pid_t tid)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, 0, &registers) != 0)
        return;
    hold->exit.tid = tid;
    hold->exit.registers = registers_from_ptrace(&registers);
    if (hold->signalled != tid)
        hold->exit.signal =
            (siginfo_t){.si_signo = WTERMSIG(hold->exit.status), .si_code = SI_KERNEL};
}

/* Returns whether the thread is to stay in its exit. */
static bool take_exit(struct exit_hold *hold, pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, 0, &message);
    int status = (int)message;
    if (hold->state != HOLD_SEIZED)
        return false;
    if (tid == hold->pid || WIFSIGNALED(status)) {
        hold->exit.status = status;
        hold->has_status = true;
    }
    if (!WIFSIGNALED(status) || !signal_is_crash(WTERMSIG(status)))
        return false;
    hold->has_crashed = true;
    if (hold->knows_dumper)
        return true;
    hold->knows_dumper = has_dumped_core(hold->pid, tid);
    if (hold->knows_dumper || hold->signalled == tid)
        read_crashing_thread(hold, tid);
    return true;
}

static bool is_caught(pid_t pid, int signal_number)
{
    enum { STAT_CAUGHT_SIGNALS = 34 };
    AUTO(array_release) char *stat = read_thread_stat(pid, pid);
    return stat && stat_number(stat, STAT_CAUGHT_SIGNALS) >> (signal_number - 1) & 1;
}

static void begin_holding(struct exit_hold *hold)
{
    hold->deadline = clock_now() + LONGEST_HOLD;
    advance(hold, HOLD_SEIZED, HOLD_HELD);
}

/* Returns whether the thread is to stay where it is. The kernel does not let a fault kill a traced
 * init, as a container's process often is. That one is therefore held just before the signal, and
 * faults again once it is released. */
static bool take_signal(struct exit_hold *hold, pid_t tid, int number)
{
    if (hold->state != HOLD_SEIZED || !signal_is_crash(number) ||
        ptrace(PTRACE_GETSIGINFO, tid, 0, &hold->exit.signal) != 0)
        return false;
    hold->signalled = tid;
    if (!hold->is_init || hold->exit.signal.si_code <= 0 || is_caught(hold->pid, number))
        return false;
    hold->exit.status = number;
    hold->has_status = true;
    read_crashing_thread(hold, tid);
    begin_holding(hold);
    return true;
}

static void serve_stop(struct exit_hold *hold, pid_t tid, int code)
{
    int event = code >> 8;
    long signal_number = event ? 0 : code;
    bool stays = false;
    if (hold && event == PTRACE_EVENT_EXIT) {
        stays = take_exit(hold, tid);
    } else if (hold && event == PTRACE_EVENT_STOP) {
        /* Someone has stopped the process. The kernel keeps it so for a thread that we leave. */
        hold->deadline = 0;
    } else if (hold && hold->state != HOLD_RELEASED) {
        stays = take_signal(hold, tid, code);
        if (!stays) {
            ptrace(PTRACE_CONT, tid, 0, signal_number);
            return;
        }
    }
    if (hold && hold->running)
        hold->running--;
    if (stays)
        waitpid(tid, NULL, WNOHANG | __WALL);
    else
        ptrace(PTRACE_DETACH, tid, 0, signal_number);
}

static void serve_stops(const struct exit_holder *holder)
{
    /* With WNOWAIT, a signal that the thread was about to take survives even our death. */
    for (;;) {
        siginfo_t stop = {0};
        if (waitid(P_ALL, 0, &stop, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0 ||
            !stop.si_pid)
            return;
        struct exit_hold *hold = hold_of_thread(holder, stop.si_pid);
        if (stop.si_code == CLD_TRAPPED) {
            serve_stop(hold, stop.si_pid, stop.si_status);
            continue;
        }
        /* It was seized too late to stop. */
        waitpid(stop.si_pid, NULL, WNOHANG | __WALL);
        if (hold && hold->running)
            hold->running--;
    }
}

static bool is_dumping_core(pid_t pid)
{
    AUTO(process_close) struct process process;
    return process_open(&process, pid) && process_status_number(&process, "CoreDumping") == 1;
}

static void let_go(struct exit_hold *hold)
{
    AUTO(process_close) struct process process;
    process_open(&process, hold->pid);
    AUTO(array_release) pid_t *tids = process_list_threads(&process);
    ARRAY_EACH (tid, tids)
        ptrace(PTRACE_DETACH, *tid, 0, 0);
}

/* Ending is the only way to leave running threads without interrupting them. The parent starts
 * another helper. */
static _Noreturn void give_up(void)
{
    _exit(0);
}

static void await_death(struct exit_hold *hold)
{
    bool is_late = clock_now() > hold->deadline;
    if (hold->has_crashed && (!hold->running || is_late))
        begin_holding(hold);
    else if (!hold->running && (hold->has_status || is_late))
        advance(hold, HOLD_SEIZED, HOLD_OVER);
    else if (is_late && is_dumping_core(hold->pid))
        hold->deadline = clock_now() + LONGEST_DEATH;
    else if (is_late)
        give_up();
    else if (!hold->has_status)
        seize_threads(hold);
}

static void follow(struct exit_hold *hold)
{
    if (hold->state == HOLD_SEIZED)
        await_death(hold);
    if (hold->state == HOLD_HELD && clock_now() > hold->deadline)
        advance(hold, HOLD_HELD, HOLD_RELEASED);
    if (hold->state != HOLD_RELEASED)
        return;
    let_go(hold);
    if (!hold->running)
        advance(hold, HOLD_RELEASED, HOLD_OVER);
    else if (clock_now() > hold->deadline + LONGEST_DEATH)
        give_up();
}

/* The lowest real-time priority runs us at once, and the kernel kills us should we ever spin with
 * it. Without the right to that, a short slice has Linux 6.12 and later run us first. */
static void ask_for_prompt_wakeups(void)
{
    const rlim_t longest_run_us = LONGEST_REAL_TIME_RUN / MICROSECOND;
    if (setrlimit(RLIMIT_RTTIME, &(struct rlimit){longest_run_us, longest_run_us}) == 0 &&
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) == 0)
        return;
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline, period;
    } attributes = {sizeof attributes, .nice = nice(0), .slice_ns = 600 * MICROSECOND};
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* Runs until no process is traced. Only the thread that has seized a process can serve it. */
static void serve_signs(const struct exit_holder *holder, const struct helper *helper)
{
    for (;;) {
        read_signs(holder);
        helper_set_watchdog(helper, LONGEST_STALL);
        serve_stops(holder);
        bool tracing = false;
        EACH_HOLD(hold, holder)
        {
            if (is_tracing(hold))
                follow(hold);
            tracing |= is_tracing(hold);
        }
        if (!tracing)
            break;
        struct pollfd wakers[] = {{holder->signs, POLLIN, 0}, {helper->signals, POLLIN, 0}};
        poll(wakers, COUNT_OF(wakers), RETRY_MS);
        struct signalfd_siginfo ignored;
        if (wakers[1].revents && read(helper->signals, &ignored, sizeof ignored) < 0)
            give_up();
    }
    helper_set_watchdog(helper, 0);
}

struct waiter {
    const struct exit_holder *holder;
    const struct helper *helper;
    pthread_mutex_t *serving;
    int cpu;
};

static void *await_signs(void *argument)
{
    const struct waiter *waiter = argument;
    cpu_set_t cpus = {0};
    CPU_SET(waiter->cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    /* This fails, but it maps the code and the heap that the race will need. */
    seize_threads(&(struct exit_hold){.pid = getpid()});
    ask_for_prompt_wakeups();
    for (;;) {
        poll(&(struct pollfd){waiter->holder->signs, POLLIN, 0}, 1, -1);
        pthread_mutex_lock(waiter->serving);
        serve_signs(waiter->holder, waiter->helper);
        pthread_mutex_unlock(waiter->serving);
    }
    return NULL;
}

/* Waking a thread on another CPU can take longer than a process takes to die, above all in a
 * virtual machine. So one waits on each CPU, and that on the dying thread's own runs at once. */
static _Noreturn void serve(const struct exit_holder *holder, pid_t parent)
{
    struct helper helper =
        helper_begin(&(struct helper_setup){"lens-exits", parent, SIGKILL, &holder->signs, 1});
    pthread_mutex_t serving = PTHREAD_MUTEX_INITIALIZER;
    cpu_set_t allowed = {0};
    sched_getaffinity(0, sizeof allowed, &allowed);
    struct waiter waiters[MOST_WAITERS];
    size_t count = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE && count < MOST_WAITERS; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            waiters[count++] = (struct waiter){holder, &helper, &serving, cpu};
    if (!count)
        waiters[count++] = (struct waiter){holder, &helper, &serving, 0};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WAITER_STACK_SIZE);
    for (size_t i = 1; i < count; i++)
        pthread_create(&(pthread_t){0}, &attributes, await_signs, &waiters[i]);
    await_signs(&waiters[0]);
    _exit(1);
}

/* The parent's side. */

static void start_helper(struct exit_holder *holder)
{
    pid_t parent = getpid();
    holder->child = helper_fork();
    if (holder->child == 0)
        serve(holder, parent);
}

struct exit_holder *exit_holder_create(struct error *err)
{
    if (!tracer_available()) {
        error_set(err, "a seccomp filter denies ptrace");
        return NULL;
    }
    int signs = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (signs < 0) {
        error_errno(err, "no inotify instance is to be had");
        return NULL;
    }
    struct exit_holder *holder = xcalloc(1, sizeof *holder);
    holder->shared = mmap(NULL, sizeof *holder->shared, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (holder->shared == MAP_FAILED)
        out_of_memory();
    holder->signs = signs;
    start_helper(holder);
    return holder;
}

void exit_holder_destroy(struct exit_holder *holder)
{
    helper_end(&holder->child);
    fd_release(&holder->signs);
    munmap(holder->shared, sizeof *holder->shared);
    free(holder);
}

/* A change of the file's mode or times wakes the helper just as its removal does. */
static bool is_false_sign(const struct exit_hold *hold)
{
    struct stat status;
    return hold->is_signed && fstat(hold->sign, &status) == 0 && status.st_nlink > 0;
}

void exit_holder_poll(struct exit_holder *holder)
{
    EACH_HOLD(hold, holder)
    {
        if (!is_false_sign(hold))
            continue;
        helper_end(&holder->child);
        hold->is_signed = false;
        hold->running = 0;
        hold->has_status = false;
        hold->state = HOLD_WAITING;
    }
    if (holder->child > 0 && waitpid(holder->child, NULL, WNOHANG) == 0)
        return;
    EACH_HOLD(hold, holder)
    if (is_tracing(hold))
        hold->state = HOLD_OVER;
    start_helper(holder);
}

static bool is_free(const struct exit_hold *hold)
{
    return hold->is_closed && hold->state == HOLD_OVER;
}

struct exit_hold *exit_hold_open(struct exit_holder *holder, const struct process *process,
                                 int sign, bool may_seize, struct error *err)
{
    struct shared *shared = holder->shared;
    size_t index = 0;
    while (index < shared->used && !is_free(&shared->holds[index]))
        index++;
    if (index == MOST_HOLDS) {
        error_set(err, "over %d processes are recorded", MOST_HOLDS);
        return NULL;
    }
    AUTO(heap_release) char *path = xasprintf("/proc/self/fd/%d", sign);
    int watch = inotify_add_watch(holder->signs, path, IN_ATTRIB);
    if (watch < 0) {
        error_errno(err, "its diagnostics socket cannot be watched");
        return NULL;
    }
    struct exit_hold *hold = &shared->holds[index];
    *hold = (struct exit_hold){.pid = process->pid,
                               .start_time = process_stat_number(process, STAT_START_TIME),
                               .sign = fcntl(sign, F_DUPFD_CLOEXEC, 0),
                               .watch = watch,
                               .may_seize = may_seize,
                               .is_init = process_inner_tid(process, process->pid) == 1};
    hold->state = HOLD_WAITING;
    shared->used = MAX(shared->used, index + 1);
    return hold;
}

void exit_hold_close(struct exit_holder *holder, struct exit_hold *hold)
{
    inotify_rm_watch(holder->signs, hold->watch);
    fd_release(&hold->sign);
    hold->is_closed = true;
    advance(hold, HOLD_WAITING, HOLD_OVER);
    exit_hold_release(hold);
}

bool exit_hold_take(const struct exit_hold *hold, struct held_exit *held)
{
    if (hold->state != HOLD_HELD)
        return false;
    *held = hold->exit;
    return true;
}

bool exit_hold_release(struct exit_hold *hold)
{
    return advance(hold, HOLD_HELD, HOLD_RELEASED);
}

bool exit_hold_is_signed(const struct exit_hold *hold)
{
    return hold->is_signed;
}

bool exit_hold_status(const struct exit_hold *hold, int *status)
{
    if (!hold->has_status)
        return false;
    *status = hold->exit.status;
    return true;
}
