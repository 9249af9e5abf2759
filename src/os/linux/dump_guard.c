#include "os/dump_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/clock.h"
#include "os/createdump.h"

/* Between its fork and its first attach, createdump must load its libraries. In a single-file app
 * it has only some pages to fault in. */
#define LOOK_PERIOD_WITH_EXEC (500 * MICROSECOND)
#define LOOK_PERIOD_WITHOUT_EXEC (100 * MICROSECOND)

#define LONGEST_UNUSED (10 * SECOND)

struct dump_guard {
    struct process process;
    char *program; /* createdump's path as the process sees it, or NULL if that is not known */
    struct createdump_watch watch;
    unsigned stops;
    uint64_t used_at;

    int lease; /* the descriptor that holds it, or -1 */
    bool lease_tried;
    uint64_t lease_denied_until; /* we lack the right, so asking again for each stop is waste */
    pid_t paused;                /* the createdump that we trace, or 0 */
    int paused_signal;
};

static struct dump_guard *find_guard(const struct dump_guards *guards, pid_t pid)
{
    ARRAY_EACH (guard, guards->all)
        if (guard->process.pid == pid)
            return guard;
    return NULL;
}

static struct dump_guard *add_guard(struct dump_guards *guards, pid_t pid)
{
    struct dump_guard guard = {.lease = -1};
    if (process_open(&guard.process, pid))
        guard.program = createdump_path(&guard.process);
    arrput(guards->all, guard);
    return &arrlast(guards->all);
}

static bool same_file(int left, int right)
{
    struct stat first, second;
    return fstat(left, &first) == 0 && fstat(right, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* The path is resolved each time, since a deployment may replace the file. */
static int take_lease(const struct dump_guards *guards, struct dump_guard *guard)
{
    AUTO(fd_release) int found = process_resolve_path(&guard->process, guard->program);
    struct stat status;
    if (found < 0 || fstat(found, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    /* Processes that share a runtime share the lease, which a second open would break. */
    ARRAY_EACH (other, guards->all)
        if (other->lease >= 0 && same_file(other->lease, found))
            return dup(other->lease);
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", found);
    int file = open(link, O_RDONLY | O_NONBLOCK);
    if (file >= 0 && fcntl(file, F_SETLEASE, F_WRLCK) == 0)
        return file;
    if (errno == EACCES)
        guard->lease_denied_until = clock_now() + LONGEST_UNUSED;
    fd_release(&file);
    return -1;
}

/* Whether a stop may begin. */
static bool way_is_clear(struct dump_guard *guard)
{
    if (guard->lease >= 0)
        return fcntl(guard->lease, F_GETLEASE) == F_WRLCK; /* It changes once someone waits. */
    return !guard->paused && !createdump_look(&guard->watch, &guard->process).pid;
}

bool dump_guards_enter(struct dump_guards *guards, pid_t pid)
{
    struct dump_guard *guard = find_guard(guards, pid);
    if (!guard)
        guard = add_guard(guards, pid);
    guard->used_at = clock_now();
    if (guard->program && !guard->lease_tried && guard->used_at >= guard->lease_denied_until)
        guard->lease = take_lease(guards, guard);
    guard->lease_tried = true;
    if (!way_is_clear(guard))
        return false;
    guard->stops++;
    return true;
}

void dump_guards_leave(struct dump_guards *guards, pid_t pid)
{
    find_guard(guards, pid)->stops--;
}

static void pause_createdump(struct dump_guard *guard)
{
    struct dumper dumper = createdump_look(&guard->watch, &guard->process);
    if (!dumper.certain || ptrace(PTRACE_SEIZE, dumper.pid, 0, 0) != 0)
        return;
    ptrace(PTRACE_INTERRUPT, dumper.pid, 0, 0);
    guard->paused = dumper.pid;
    guard->paused_signal = 0;
}

static void let_createdump_go(struct dump_guard *guard)
{
    fd_release(&guard->lease);
    guard->lease_tried = false;
    /* This fails if it has not stopped yet. The tracer then detaches when it does. */
    if (guard->paused)
        ptrace(PTRACE_DETACH, guard->paused, 0, (long)guard->paused_signal);
    guard->paused = 0;
}

uint64_t dump_guards_update(struct dump_guards *guards)
{
    uint64_t period = UINT64_MAX;
    for (size_t i = arrlenu(guards->all); i-- > 0;) {
        struct dump_guard *guard = &guards->all[i];
        if (guard->stops && guard->lease < 0 && !guard->paused) {
            pause_createdump(guard);
            period = MIN(period, guard->program ? LOOK_PERIOD_WITH_EXEC : LOOK_PERIOD_WITHOUT_EXEC);
        }
        if (guard->stops)
            continue;
        let_createdump_go(guard);
        if (clock_now() > guard->used_at + LONGEST_UNUSED) {
            process_close(&guard->process);
            free(guard->program);
            arrdelswap(guards->all, i);
        }
    }
    return period;
}

bool dump_guards_keep_stopped(struct dump_guards *guards, pid_t pid, int signal)
{
    ARRAY_EACH (guard, guards->all) {
        if (guard->paused == pid) {
            guard->paused_signal = signal;
            return true;
        }
    }
    return false;
}
