#include "os/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "arch/known.h"
#include "base/alloc.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/host.h"
#include "os/linux/process.h"
#include "os/rights.h"

struct thread_files thread_files_of(const struct process *process, pid_t tid)
{
    return (struct thread_files){process, tid, -1, -1, -1, -1, -1, NULL};
}

void thread_files_trim(struct thread_files *files)
{
    fd_release(&files->syscall);
    fd_release(&files->stat);
    fd_release(&files->sched);
}

void thread_files_close(struct thread_files *files)
{
    thread_files_trim(files);
    fd_release(&files->schedstat);
}

static bool read_text(struct thread_files *files, const char *name, int *fd, char *text,
                      size_t capacity)
{
    if (*fd < 0) {
        char path[48];
        bool is_lent = files->task_folder >= 0;
        snprintf(path, sizeof path, is_lent ? "%d/%s" : "task/%d/%s", files->tid, name);
        *fd = openat(is_lent ? files->task_folder : files->process->folder, path,
                     O_RDONLY | O_CLOEXEC);
    }
    ssize_t got = *fd < 0 ? -1 : pread(*fd, text, capacity - 1, 0);
    text[MAX(got, 0)] = 0;
    if (!descriptor_may_stay_open(*fd))
        fd_release(fd);
    return got > 0;
}

bool thread_read_times(struct thread_files *files, struct thread_times *times)
{
    char text[80], *at = text;
    if (!read_text(files, "schedstat", &files->schedstat, text, sizeof text))
        return false;
    times->cpu_ns = strtoull(at, &at, 10);
    times->queued_ns = strtoull(at, &at, 10);
    times->slices = strtoull(at, &at, 10);
    return true;
}

uint64_t thread_count_waits(struct thread_files *files)
{
    long count = thread_status_number(files->process, files->tid, "voluntary_ctxt_switches");
    return (uint64_t)MAX(count, 0);
}

uint64_t thread_read_last_run(struct thread_files *files)
{
    char text[256];
    read_text(files, "sched", &files->sched, text, sizeof text);
    /* The thread's name comes first, but is too short to hold this. */
    char *at = strstr(text, "---\nse.exec_start");
    at = at ? strchr(at, ':') : NULL;
    if (!at)
        return 0;
    uint64_t milliseconds = strtoull(at + 1, &at, 10);
    return *at == '.' ? milliseconds * MILLISECOND + strtoull(at + 1, NULL, 10) : 0;
}

bool thread_read_status(struct thread_files *files, struct thread_status *status)
{
    char text[1024];
    read_text(files, "stat", &files->stat, text, sizeof text);
    const char *name = strchr(text, '('), *end = strrchr(text, ')');
    if (!name || !end || !end[1])
        return false;
    snprintf(status->name, sizeof status->name, "%.*s", (int)(end - name - 1), name + 1);
    status->state = end[2];
    status->started = stat_number(text, STAT_START_TIME);
    status->kernel_ns = stat_number(text, STAT_KERNEL_TIME) * host_tick_ns();
    status->cpu = (unsigned)stat_number(text, STAT_PROCESSOR);
    return status->state != 'Z' && status->state != 'X';
}

uint64_t thread_age_ns(const struct thread_status *status)
{
    return clock_read(CLOCK_BOOTTIME) - status->started * host_tick_ns();
}

/* "running", "-1 SP PC", or "NUMBER ARGUMENTS... SP PC". */
bool thread_read_call(struct thread_files *files, struct thread_call *call)
{
    char text[256], *at = text;
    *call = (struct thread_call){.number = -1};
    if (!read_text(files, "syscall", &files->syscall, text, sizeof text))
        return false;
    call->blocked = text[0] != 'r';
    if (!call->blocked)
        return true;
    call->number = strtol(at, &at, 10);
    call->purpose = arch_native()->call_purpose(call->number);
    for (size_t i = 0; call->number >= 0 && i < COUNT_OF(call->arguments); i++)
        call->arguments[i] = strtoull(at, &at, 16);
    register_set(&call->registers, REGISTER_SP, strtoull(at, &at, 16));
    register_set(&call->registers, REGISTER_PC, strtoull(at, &at, 16));
    /* A thread that is ending has given up its stack. */
    return call->registers.value[REGISTER_SP] != 0;
}

bool threads_check_access(const struct process *process, struct error *err)
{
    AUTO(thread_files_close) struct thread_files files = thread_files_of(process, process->pid);
    struct thread_times times;
    struct thread_call call;
    errno = 0;
    if ((thread_read_times(&files, &times) && thread_read_call(&files, &call)) ||
        !process_alive(process))
        return true;
    if (errno == EACCES || errno == EPERM)
        return rights_explain(process, err);
    return errno != ENOENT ||
           error_set(err, "this kernel has no /proc/PID/schedstat or /proc/PID/syscall, which "
                          "clrlens needs; sandboxes such as gVisor leave them out");
}
