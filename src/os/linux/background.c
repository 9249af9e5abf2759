#include "os/background.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/child.h"
#include "os/interrupt.h"

static bool await_recorder(pid_t recorder, int ready_pipe, struct error *err)
{
    interrupt_watch();
    while (poll(&(struct pollfd){ready_pipe, POLLIN, 0}, 1, 100) <= 0)
        if (interrupt_seen())
            kill(recorder, SIGTERM);
    char byte;
    if (read(ready_pipe, &byte, 1) == 1)
        return true;
    struct child child = {.pid = recorder};
    waitpid(recorder, &child.status, 0);
    if (WIFEXITED(child.status))
        _exit(WEXITSTATUS(child.status));
    AUTO(heap_release) char *end = child_describe_end(&child);
    return error_set(err, "the recorder %s", end);
}

bool background_start(int *starter, struct error *err)
{
    /* The recorder must not keep its shell's pipes and locks open. */
    closefrom(STDERR_FILENO + 1);
    signal(SIGCHLD, SIG_DFL);
    int ends[2];
    pid_t recorder = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (recorder < 0)
        return error_errno(err, "cannot start the recorder");
    close(ends[recorder ? 1 : 0]);
    *starter = recorder ? -1 : ends[1];
    if (recorder)
        return await_recorder(recorder, ends[0], err);
    setsid();
    return true;
}

int background_open_log(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

bool background_detach(int *starter, int log)
{
    AUTO(fd_release) int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    AUTO(fd_release) int ready = *starter;
    *starter = -1;
    return write(ready, "", 1) == 1;
}
