#include "os/system_calls.h"

#include <sys/syscall.h>

enum call_purpose system_call_purpose(long number)
{
    switch (number) {
    case SYS_sched_yield:
        return CALL_YIELD;
    case SYS_futex:
        return CALL_FUTEX;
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

bool system_call_waits_forever(const struct thread_call *call)
{
    enum { TIMEOUT_ARGUMENT = 3 };
    return call->number == SYS_futex && !call->arguments[TIMEOUT_ARGUMENT];
}
