#include "os/process.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "os/files.h"
#include "os/linux/process.h"

static size_t read_memory(struct memory *self, uint64_t address, void *into, size_t size)
{
    struct iovec local = {into, size}, remote = {(void *)address, size};
    ssize_t got = process_vm_readv(((struct process *)self)->pid, &local, 1, &remote, 1, 0);
    return got < 0 ? 0 : (size_t)got;
}

bool processes_are_visible(struct error *err)
{
    return access("/proc/self", F_OK) == 0 ||
           error_set(err, "/proc is not mounted, so no process can be seen; 'mount -t proc proc "
                          "/proc' mounts it");
}

bool process_open(struct process *process, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    *process = (struct process){.memory.read = read_memory,
                                .pid = pid,
                                .folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    return process->folder >= 0;
}

void process_close(struct process *process)
{
    fd_release(&process->folder);
}

char *process_read_file(const struct process *process, const char *name)
{
    enum { STEP = 4096 };
    AUTO(fd_release) int fd = openat(process->folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    char *text = NULL;
    for (size_t used = 0;;) {
        arrsetlen(text, used + STEP);
        ssize_t got = read(fd, text + used, STEP);
        if (got < 0) {
            arrfree(text);
            return NULL;
        }
        if (got == 0) {
            text[used] = 0;
            arrsetlen(text, used);
            return text;
        }
        used += (size_t)got;
    }
}

/* The process's own stat file adds up all its threads; that of its first thread is quick. */
static char *read_first_stat(const struct process *process)
{
    char path[32];
    snprintf(path, sizeof path, "task/%d/stat", process->pid);
    return process_read_file(process, path);
}

static uint64_t first_stat_number(const struct process *process, int field)
{
    AUTO(array_release) char *stat = read_first_stat(process);
    return stat ? stat_number(stat, field) : 0;
}

bool process_alive(const struct process *process)
{
    AUTO(array_release) char *stat = read_first_stat(process);
    if (!stat)
        return errno != ENOENT && errno != ESRCH;
    /* The flag is set before the process gives up its memory and sockets, and stays set. */
    enum { EXITING = 4 };
    return strchr(stat, ')') && !(stat_number(stat, STAT_FLAGS) & EXITING);
}

bool process_is_bare_fork(const struct process *process)
{
    enum { FORKED_WITHOUT_EXEC = 0x40 };
    AUTO(array_release) char *stat = read_first_stat(process);
    return stat && stat_number(stat, STAT_FLAGS) & FORKED_WITHOUT_EXEC &&
           stat_number(stat, STAT_THREADS) == 1;
}

static long status_number(const struct process *process, const char *path, const char *key)
{
    AUTO(array_release) char *status = process_read_file(process, path);
    AUTO(heap_release) char *label = xasprintf("\n%s:", key);
    const char *line = status ? strstr(status, label) : NULL;
    return line ? strtol(line + strlen(label), NULL, 10) : -1;
}

long process_status_number(const struct process *process, const char *key)
{
    return status_number(process, "status", key);
}

long thread_status_number(const struct process *process, pid_t tid, const char *key)
{
    AUTO(heap_release) char *path = xasprintf("task/%d/status", tid);
    return status_number(process, path, key);
}

uint64_t process_stat_number(const struct process *process, int field)
{
    AUTO(array_release) char *stat = process_read_file(process, "stat");
    return stat ? stat_number(stat, field) : 0;
}

uint64_t stat_number(const char *stat, int field)
{
    const char *at = strrchr(stat, ')');
    if (!at)
        return 0;
    for (int passed = 2; *at && passed < field; at++)
        passed += *at == ' ';
    return strtoull(at, NULL, 10);
}

unsigned process_bits(const struct process *process)
{
    AUTO(fd_release) int found = process_resolve_executable(process);
    AUTO(fd_release) int file = file_open_if_regular(found);
    uint8_t class = ELFCLASS64;
    file_read_at(file, EI_CLASS, &class, 1);
    return class == ELFCLASS32 ? 32 : 64;
}

uint64_t process_resident_bytes(const struct process *process)
{
    AUTO(array_release) char *statm = process_read_file(process, "statm");
    const char *resident = statm ? strchr(statm, ' ') : NULL;
    return resident ? strtoull(resident, NULL, 10) * (uint64_t)getpagesize() : 0;
}

static char **read_strings(const struct process *process, const char *name)
{
    AUTO(array_release) char *text = process_read_file(process, name);
    char **strings = NULL;
    for (size_t at = 0; at < arrlenu(text); at += strlen(text + at) + 1)
        arrput(strings, xstrdup(text + at));
    return strings;
}

char **process_command(const struct process *process)
{
    return read_strings(process, "cmdline");
}

char **process_environment(const struct process *process)
{
    return read_strings(process, "environ");
}

pid_t process_parent(const struct process *process)
{
    return (pid_t)first_stat_number(process, STAT_PARENT);
}

/* /proc also answers to the ids of threads. */
pid_t process_of_thread(pid_t id)
{
    AUTO(process_close) struct process process;
    long owner = process_open(&process, id) ? process_status_number(&process, "Tgid") : 0;
    return owner > 0 ? (pid_t)owner : id;
}

uint64_t process_program_address(const struct process *process)
{
    return first_stat_number(process, STAT_START_OF_CODE);
}

char *process_short_name(const struct process *process)
{
    AUTO(array_release) char *name = process_read_file(process, "comm");
    return name ? xasprintf("%.*s", (int)strcspn(name, "\n"), name) : NULL;
}

char *process_user_name(const struct process *process)
{
    return user_name((uid_t)process_status_number(process, "Uid"));
}

size_t process_count_threads(const struct process *process)
{
    long count = process_status_number(process, "Threads");
    return count < 0 ? 0 : (size_t)count;
}

/* For kernels before 5.6 and filters that deny openat2: follow no link and no "..". */
static int resolve_without_links(int root, const char *path)
{
    AUTO(heap_release) char *copy = xstrdup(path);
    int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
    char *rest = copy;
    for (const char *part; fd >= 0 && (part = strtok_r(NULL, "/", &rest));) {
        AUTO(fd_release) int folder = fd;
        fd = strcmp(part, "..") == 0 ? -1 : openat(folder, part, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd;
}

int process_resolve_path(const struct process *process, const char *path)
{
    AUTO(fd_release) int root = openat(process->folder, "root", O_PATH | O_CLOEXEC);
    if (root < 0)
        return -1;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    return fd < 0 && (errno == ENOSYS || errno == EPERM) ? resolve_without_links(root, path) : fd;
}

int process_resolve_executable(const struct process *process)
{
    return openat(process->folder, "exe", O_PATH | O_CLOEXEC);
}

static int by_id(const void *left, const void *right)
{
    return ORDER(*(const pid_t *)left, *(const pid_t *)right);
}

static pid_t *list_ids_unsorted(int parent, const char *path)
{
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return NULL;
    pid_t *ids = NULL;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            arrput(ids, id);
    }
    closedir(folder);
    return ids;
}

static pid_t *list_ids(int parent, const char *path)
{
    pid_t *ids = list_ids_unsorted(parent, path);
    ARRAY_SORT(ids, by_id);
    return ids;
}

pid_t *process_list_all(void)
{
    return list_ids(AT_FDCWD, "/proc");
}

pid_t *process_list_threads_by_age(const struct process *process)
{
    return list_ids_unsorted(process->folder, "task");
}

pid_t *process_list_threads(const struct process *process)
{
    return list_ids(process->folder, "task");
}

/* From Linux 6.2 the folder's size is their number, which saves listing it. */
size_t process_count_descriptors(const struct process *process)
{
    struct stat status;
    if (fstatat(process->folder, "fd", &status, 0) == 0 && status.st_size)
        return (size_t)status.st_size;
    AUTO(array_release) pid_t *numbers = list_ids(process->folder, "fd");
    return arrlenu(numbers);
}

/* The NSpid line lists a thread's ids from our namespace inwards. gVisor, and a kernel without PID
 * namespaces, have no such line. */
static size_t read_ids(const struct process *process, pid_t tid, pid_t *innermost)
{
    static const char label[] = "\nNSpid:";
    AUTO(heap_release) char *path = xasprintf("task/%d/status", tid);
    AUTO(array_release) char *status = process_read_file(process, path);
    char *at = status ? strstr(status, label) : NULL;
    size_t count = 0;
    *innermost = status ? tid : 0;
    for (at = at ? at + strlen(label) : NULL; at && *at == '\t'; count++)
        *innermost = (pid_t)strtol(at + 1, &at, 10);
    return count;
}

bool process_in_other_pid_namespace(const struct process *process)
{
    pid_t innermost;
    return read_ids(process, process->pid, &innermost) > 1;
}

pid_t process_inner_tid(const struct process *process, pid_t tid)
{
    pid_t innermost;
    read_ids(process, tid, &innermost);
    return innermost;
}

char *user_name(uid_t user)
{
    /* getpwuid would load shared libraries, which a static executable cannot count on. */
    AUTO(file_release) FILE *users = fopen("/etc/passwd", "re");
    for (const struct passwd *entry; users && (entry = fgetpwent(users));)
        if (entry->pw_uid == user)
            return xstrdup(entry->pw_name);
    return xasprintf("%u", user);
}

pid_t process_own_id(void)
{
    return getpid();
}

bool process_is_stopped(const struct process *process)
{
    AUTO(array_release) char *status = process_read_file(process, "status");
    return status && strcasestr(status, "\nState:\tt");
}

uint64_t process_start_time(pid_t pid)
{
    AUTO(process_close) struct process process;
    return process_open(&process, pid) ? first_stat_number(&process, STAT_START_TIME) : 0;
}

uint64_t process_program_id(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    struct stat program;
    return stat(path, &program) == 0 ? program.st_ino : 0;
}
