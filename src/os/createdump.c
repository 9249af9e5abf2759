#include "os/createdump.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/clock.h"
#include "os/thread.h"

enum {
    MOST_NEW_IDS = 256, /* past this, the lists of children are quicker */
    IDS_IN_FLIGHT = 16,
};

/* A process shows in /proc a moment after it was given its id. */
#define LONGEST_BIRTH (100 * MILLISECOND)

/* A fork that has neither called exec nor attached by then is the application's own. */
#define LONGEST_START (2 * SECOND)

static struct dumper judge(const struct process *process, pid_t pid)
{
    enum { FLAGS_FIELD = 9, EXITING = 0x4, FORKED_WITHOUT_EXEC = 0x40 };
    const struct dumper none = {0};
    AUTO(process_close) struct process child;
    AUTO(array_release)
    char *stat = process_open(&child, pid) ? process_read_file(&child, "stat") : NULL;
    if (!stat || stat_number(stat, STAT_PARENT) != (uint64_t)process->pid)
        return none;
    uint64_t flags = stat_number(stat, FLAGS_FIELD);
    if (flags & EXITING)
        return none;
    if (strstr(stat, " (createdump) "))
        return (struct dumper){.pid = pid, .certain = true};
    if (!(flags & FORKED_WITHOUT_EXEC))
        return none;
    struct thread_status status = {.started = stat_number(stat, STAT_START_TIME)};
    if (thread_age_ns(&status) > LONGEST_START &&
        process_status_number(process, "TracerPid") != pid)
        return none;
    /* Process.Start uses vfork, whose child shares the parent's memory. */
    long memories_differ = syscall(SYS_kcmp, process->pid, pid, KCMP_VM, 0, 0);
    return memories_differ ? (struct dumper){.pid = pid, .certain = memories_differ > 0} : none;
}

struct dumper createdump_find(const struct process *process)
{
    struct dumper found = {0};
    AUTO(array_release) pid_t *tids = process_list_threads(process);
    ARRAY_EACH (tid, tids) {
        AUTO(heap_release) char *path = xasprintf("task/%d/children", *tid);
        AUTO(array_release) char *children = process_read_file(process, path);
        char *at = children;
        for (pid_t child; !found.pid && at && (child = (pid_t)strtol(at, &at, 10));)
            found = judge(process, child);
        if (found.pid) {
            found.thread = *tid;
            break;
        }
    }
    return found;
}

/* The id that was last given to a process or a thread; 0 if the kernel does not say. */
static pid_t latest_id(void)
{
    static int file = -1;
    if (file < 0)
        file = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
    char text[16] = "";
    return pread(file, text, sizeof text - 1, 0) > 0 ? (pid_t)strtol(text, NULL, 10) : 0;
}

/* Rules out most ids without opening a file. */
static bool may_be_child(const struct process *process, pid_t id)
{
    return getpgid(id) == getpgid(process->pid) && syscall(SYS_tgkill, process->pid, id, 0) != 0 &&
           errno == ESRCH;
}

struct dumper createdump_look(struct createdump_watch *watch, const struct process *process)
{
    uint64_t now = clock_now();
    pid_t latest = latest_id();
    struct dumper found = {0};
    if (!latest || !watch->seen || latest < watch->seen || latest - watch->settled > MOST_NEW_IDS) {
        found = createdump_find(process);
        if (!found.pid)
            *watch = (struct createdump_watch){MAX(latest - IDS_IN_FLIGHT, 0), latest, now};
        return found;
    }
    for (pid_t id = watch->settled + 1; id <= latest && !found.pid; id++)
        if (may_be_child(process, id))
            found = judge(process, id);
    if (!found.pid && now > watch->seen_at + LONGEST_BIRTH)
        *watch = (struct createdump_watch){watch->seen, latest, now};
    return found;
}
