#include "trigger/subject.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "os/clock.h"

/* An exception that kills a process does so within this time. */
#define LONGEST_DEATH (2 * SECOND)

/* By custom, the status of a program that has handled a signal is this plus its number. */
enum { HANDLED_SIGNAL = 128 };

bool subject_open(struct subject *subject, pid_t pid)
{
    *subject = (struct subject){0};
    if (!process_open(&subject->process, pid))
        return false;
    subject->exit = exit_watch_open(&subject->process);
    clock_getcpuclockid(pid, &subject->cpu_clock);
    return true;
}

void subject_close(struct subject *subject)
{
    process_close(&subject->process);
    exit_watch_close(&subject->exit);
    free(subject->last_exception);
}

void subject_check_end(struct subject *subject)
{
    bool surely_alive = subject->exit.pidfd >= 0 &&
                        poll(&(struct pollfd){subject->exit.pidfd, POLLIN, 0}, 1, 0) == 0;
    if (subject->status_known || (subject->recorded && surely_alive) ||
        process_alive(&subject->process))
        return;
    if (!subject->ended_at)
        subject->ended_at = clock_now();
    subject->status_known = exit_watch_status(&subject->exit, &subject->process, &subject->status);
}

static char *describe_status(int status)
{
    if (WIFEXITED(status))
        return xasprintf("exited with status %d", WEXITSTATUS(status));
    int number = WTERMSIG(status);
    const char *name = sigabbrev_np(number);
    return xasprintf("was killed by signal %d (SIG%s)%s", number, name ? name : "RT",
                     number == SIGABRT ? ", as after an unhandled exception, FailFast or a stack "
                                         "overflow"
                                       : "");
}

static bool is_clean(int status)
{
    int code = WEXITSTATUS(status);
    return WIFEXITED(status) &&
           (code == 0 || code == HANDLED_SIGNAL + SIGTERM || code == HANDLED_SIGNAL + SIGINT);
}

char *subject_describe_crash(const struct subject *subject)
{
    if (subject->status_known ? is_clean(subject->status) : subject->stream_ended_cleanly)
        return NULL;
    AUTO(heap_release)
    char *end = subject->status_known ? describe_status(subject->status)
                                      : xstrdup("ended, and the cause is unknown");
    if (!subject->last_exception || subject->thrown_at + LONGEST_DEATH < subject->ended_at)
        return xasprintf("process %d %s", subject->process.pid, end);
    uint64_t age = subject->ended_at - MIN(subject->thrown_at, subject->ended_at);
    return xasprintf(
        "process %d %s; the last exception seen, %s before, was %s (a later one can be "
        "lost with the process)",
        subject->process.pid, end, duration_format(age).text, subject->last_exception);
}
