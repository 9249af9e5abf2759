#include "os/signals.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

_Static_assert(sizeof(siginfo_t) == SIGNAL_INFO_SIZE, "the kernel's size");

struct taken_signal signal_from_info(const void *info)
{
    siginfo_t known;
    memcpy(&known, info, sizeof known);
    struct taken_signal taken = {.number = known.si_signo};
    if (known.si_signo && known.si_code <= 0) {
        taken.was_sent = true;
        taken.sender = known.si_pid;
    } else if (known.si_signo && known.si_code != SI_KERNEL) {
        taken.has_address = true;
        taken.address = (uintptr_t)known.si_addr;
    }
    return taken;
}

bool signal_is_crash(int number)
{
    return number == SIGABRT || number == SIGSEGV || number == SIGBUS || number == SIGILL ||
           number == SIGFPE || number == SIGTRAP || number == SIGSYS;
}

bool signal_is_abort(int number)
{
    return number == SIGABRT;
}

bool signal_is_kill(int number)
{
    return number == SIGKILL;
}

bool signal_is_for_debugging(int number)
{
    return number == SIGSTOP || number == SIGINT || number == SIGTRAP;
}

const char *signal_short_name(int number)
{
    const char *name = sigabbrev_np(number);
    return name ? name : "RT";
}

int exit_status_signal(int status)
{
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

int exit_status_code(int status)
{
    return WEXITSTATUS(status);
}

int exit_status_of_signal(int number)
{
    return WTERMSIG(number);
}

bool exit_status_is_orderly(int status)
{
    /* By custom, a program that has handled a signal exits with this plus its number. */
    enum { HANDLED_SIGNAL = 128 };
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - HANDLED_SIGNAL;
    return status == 0 || number == SIGTERM || number == SIGINT;
}
