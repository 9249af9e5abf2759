#include "os/system_calls.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum call_purpose system_call_purpose(long number)
{
    switch (number) {
    case SYS_sched_yield:
        return CALL_YIELD;
    case SYS_futex:
        return CALL_FUTEX;
    case SYS_restart_syscall:
        return CALL_RESTARTED;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_rt_sigsuspend:
        return CALL_SLEEP;
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return CALL_POLL;
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_open:
    case SYS_openat:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_flock:
        return CALL_TRANSFER;
    default:
        return CALL_OTHER;
    }
}

bool system_call_gives_up_cpu(long number)
{
    enum call_purpose purpose = system_call_purpose(number);
    return purpose != CALL_OTHER && purpose != CALL_TRANSFER;
}

uint64_t system_call_futex(const struct thread_call *call)
{
    return call->number == SYS_futex ? call->arguments[0] : 0;
}

bool system_call_waits_forever(const struct thread_call *call)
{
    enum { TIMEOUT_ARGUMENT = 3 };
    return call->number == SYS_futex && !call->arguments[TIMEOUT_ARGUMENT];
}

static bool is_pipe_or_terminal(const struct process *process, uint64_t descriptor)
{
    char path[32];
    snprintf(path, sizeof path, "fd/%d", (int)descriptor);
    /* A network filesystem that hangs must not be asked. */
    struct statx status;
    if (statx(process->folder, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
        return false;
    enum { PSEUDOTERMINALS = 136 };
    return S_ISFIFO(status.stx_mode) ||
           (S_ISCHR(status.stx_mode) && status.stx_rdev_major == PSEUDOTERMINALS);
}

bool system_call_survives_stop(const struct process *process, const struct thread_call *call)
{
    switch (call->number) {
    case -1: /* a page fault, or a stop outside any call */
    case SYS_restart_syscall:
    case SYS_sched_yield:
    case SYS_futex:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_clone:
    case SYS_clone3:
    case SYS_vfork:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_flock:
        return true;
    case SYS_read:
    case SYS_readv:
        return is_pipe_or_terminal(process, call->arguments[0]);
    default:
        return false;
    }
}

bool system_call_fails_after_stop(long number)
{
    switch (number) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_rt_sigtimedwait:
    case SYS_io_getevents:
    case SYS_io_uring_enter:
    /* The rest fail only on a socket that has a timeout. */
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendfile:
    case SYS_splice:
        return true;
    default:
        return false;
    }
}
