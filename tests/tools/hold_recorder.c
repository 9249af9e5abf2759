/* `hold_recorder PID` switches a running recorder off and on, so that a benchmark can compare many
 * short windows. The line "off" stops the process and its perf events, "on" resumes them, and each
 * is echoed when done. Needs the right to trace PID. */
#include <err.h>
#include <glob.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "os/thread.h"

static void switch_events(pid_t pid, unsigned long request)
{
    AUTO(fd_release) int process = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO(heap_release) char *pattern = xasprintf("/proc/%d/fd/*", pid);
    glob_t links;
    if (glob(pattern, GLOB_NOSORT, NULL, &links) != 0)
        errx(1, "cannot list %s", pattern);
    for (size_t i = 0; i < links.gl_pathc; i++) {
        char kind[32] = "";
        if (readlink(links.gl_pathv[i], kind, sizeof kind - 1) < 0 ||
            strcmp(kind, "anon_inode:[perf_event]") != 0)
            continue;
        long number = strtol(path_file_name(links.gl_pathv[i]), NULL, 10);
        AUTO(fd_release) int event = (int)syscall(SYS_pidfd_getfd, process, number, 0);
        if (ioctl(event, request, 0) != 0)
            err(1, "%s", links.gl_pathv[i]);
    }
    globfree(&links);
}

static void await_stop(const struct process *process)
{
    AUTO(thread_files_close) struct thread_files files = thread_files_of(process, process->pid);
    for (struct thread_status status = {0}; status.state != 'T'; usleep(100))
        if (!thread_read_status(&files, &status))
            errx(1, "the recorder has ended");
}

int main(int argc, char **argv)
{
    AUTO(process_close) struct process process = {.folder = -1};
    if (argc != 2 || !process_open(&process, (pid_t)strtol(argv[1], NULL, 10)))
        errx(2, "usage: hold_recorder PID");
    puts("ready");
    for (char line[8]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        if (strcmp(line, "off\n") == 0) {
            kill(process.pid, SIGSTOP);
            await_stop(&process);
            switch_events(process.pid, PERF_EVENT_IOC_DISABLE);
        } else {
            switch_events(process.pid, PERF_EVENT_IOC_ENABLE);
            kill(process.pid, SIGCONT);
        }
        fputs(line, stdout);
    }
    return 0;
}
