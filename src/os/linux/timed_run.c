#include "os/timed_run.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "os/child.h"
#include "os/clock.h"
#include "os/interrupt.h"

/* It is not collected, so that its group's id cannot pass to another. */
static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

bool timed_run(const struct timed_command *run, char **failure, struct error *err)
{
    AUTO(fd_release)
    int log = open(run->log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    struct child child;
    if (log < 0)
        return error_errno(err, "cannot write %s", run->log);
    if (!child_start_with(&child, run->command,
                          &(struct child_setup){run->settings, log, .is_isolated = true}, err))
        return false;
    uint64_t end = clock_now() + run->limit_ns;
    while (!has_ended(child.pid) && clock_now() < end && !interrupt_seen())
        clock_sleep_until(clock_now() + 5 * MILLISECOND);
    bool hangs = !has_ended(child.pid);
    kill(-child.pid, SIGKILL);
    while (!child_has_ended(&child))
        clock_sleep_until(clock_now() + MILLISECOND);
    if (interrupt_seen())
        return error_set(err, "interrupted");
    *failure = NULL;
    if (hangs)
        *failure = xasprintf("was still running after %s", duration_format(run->limit_ns).text);
    else if (child.status)
        *failure = child_describe_end(&child);
    return true;
}
