#include "platform/platform.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

/* musl has none. */
#pragma weak malloc_trim

_Static_assert(sizeof(pthread_mutex_t) <= sizeof(struct plain_lock), "a mutex must fit");

/* Our threads call into the runtime, which gives its own this much. musl's default is 128 KB. */
enum { SMALLEST_STACK = 1536 << 10 };

static pthread_key_t exit_key;
static struct sockaddr_un system_log = {AF_UNIX, "/dev/log"};

int platform_process_id(void)
{
    return getpid();
}

unsigned platform_user_id(void)
{
    return geteuid();
}

/* If it cannot be told, the answer is yes, so that nobody waits for a debugger forever. */
bool platform_is_being_debugged(void)
{
    AUTO(file_release) FILE *status = fopen("/proc/self/status", "re");
    char line[256];
    while (status && fgets(line, sizeof line, status))
        if (text_starts_with(line, "TracerPid:"))
            return strtol(strchr(line, ':') + 1, NULL, 10) != 0;
    return true;
}

static int is_musl(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size, (void)context;
    return text_starts_with(path_file_name(library->dlpi_name), "ld-musl");
}

bool platform_has_musl(void)
{
    return dl_iterate_phdr(is_musl, NULL);
}

bool platform_pid_namespace(char *name, size_t size)
{
    memset(name, 0, size);
    return readlink("/proc/self/ns/pid", name, size - 1) >= 0;
}

char **platform_environment(void)
{
    return environ;
}

void platform_set_variable(const char *name, const char *value)
{
    setenv(name, value, true);
}

void platform_unset_variable(const char *name)
{
    unsetenv(name);
}

void platform_restore_variable(char *setting)
{
    putenv(setting);
}

int platform_last_error(void)
{
    return errno;
}

void platform_restore_error(const int *saved)
{
    errno = *saved;
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t platform_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

struct tm platform_local_time(void)
{
    struct tm now = {0};
    localtime_r(&(time_t){time(NULL)}, &now);
    return now;
}

uint64_t platform_thread_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t platform_process_cpu_ns(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void platform_sleep(uint64_t ns)
{
    nanosleep(&(struct timespec){(time_t)(ns / SECOND), (long)(ns % SECOND)}, NULL);
}

void platform_lock(struct plain_lock *lock)
{
    pthread_mutex_lock((pthread_mutex_t *)lock);
}

void platform_unlock(struct plain_lock *lock)
{
    pthread_mutex_unlock((pthread_mutex_t *)lock);
}

bool platform_thread_start(void *(*run)(void *argument), void *argument)
{
    pthread_attr_t attributes;
    size_t usual_size = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &usual_size);
    pthread_attr_setstacksize(&attributes, MAX(usual_size, SMALLEST_STACK));
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* The runtime handles faults in its own code. */
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t started;
    bool runs = pthread_create(&started, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (runs)
        pthread_detach(started);
    return runs;
}

uint32_t platform_thread_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

void platform_thread_name(char name[THREAD_NAME_SIZE])
{
    prctl(PR_GET_NAME, name);
}

void platform_thread_set_name(const char *name)
{
    prctl(PR_SET_NAME, name);
}

/* The first thread's stack can grow to the process's limit, but musl gives its size so far. */
static void allow_for_growth(uintptr_t *lowest, size_t *size)
{
    struct rlimit limit;
    uintptr_t top = *lowest + *size;
    if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur > *size && limit.rlim_cur < top) {
        *size = limit.rlim_cur;
        *lowest = top - *size;
    }
}

bool platform_thread_stack(uintptr_t *lowest, size_t *size)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    void *start = NULL;
    *size = 0;
    pthread_attr_getstack(&attributes, &start, size);
    pthread_attr_destroy(&attributes);
    *lowest = (uintptr_t)start;
    if (platform_thread_id() == (uint32_t)getpid())
        allow_for_growth(lowest, size);
    return true;
}

bool platform_set_thread_exit_handler(void (*handler)(void *value))
{
    return pthread_key_create(&exit_key, handler) == 0;
}

bool platform_thread_watch_exit(void *value)
{
    return pthread_setspecific(exit_key, value) == 0;
}

/* The kernel copies the set of signals before it finds the operation invalid, so the error tells
 * whether it could read the page. Unlike process_vm_readv, this call is one that no sandbox
 * forbids. */
bool platform_page_is_readable(uintptr_t page)
{
    KEEP_LAST_ERROR;
    return page && syscall(SYS_rt_sigprocmask, -1, page, NULL, 8) != 0 && errno == EINVAL;
}

static void *map(void *place, size_t size, int flags, int file)
{
    void *mapped =
        mmap(place, size, PROT_READ | PROT_WRITE, flags | (place ? MAP_FIXED : 0), file, 0);
    return mapped == MAP_FAILED ? NULL : mapped;
}

static void *map_zeros(void *place, size_t size)
{
    return map(place, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

void *platform_pages_reserve(size_t size)
{
    void *pages = map_zeros(NULL, size);
    if (pages) {
        madvise(pages, size, MADV_DONTDUMP);
        madvise(pages, size, MADV_NOHUGEPAGE);
    }
    return pages;
}

bool platform_pages_commit(void *pages, size_t size)
{
    (void)pages, (void)size;
    return true;
}

void platform_pages_clear(void *pages, size_t size)
{
    madvise(pages, size, MADV_DONTNEED);
}

void platform_heap_trim(void)
{
    if (malloc_trim)
        malloc_trim(0);
}

void *platform_shared_map(int memory, size_t size, void *place)
{
    int seals = fcntl(memory, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || lseek(memory, 0, SEEK_END) != (off_t)size)
        return NULL;
    void *mapped = map(place, size, MAP_SHARED, memory);
    if (mapped)
        madvise(mapped, size, MADV_DONTDUMP);
    return mapped;
}

/* In small steps, since each holds up any thread that maps memory. It needs Linux 5.14. */
void platform_shared_prepare(void *start, size_t size)
{
    enum { POPULATE_WRITE = 23, STEP = 256 << 10 };
    for (size_t done = 0; done < size; done += STEP)
        if (madvise((uint8_t *)start + done, MIN(size - done, STEP), POPULATE_WRITE) != 0)
            return;
}

void platform_shared_detach(void *place, size_t size, bool (*await_writers)(void))
{
    (void)await_writers;
    map_zeros(place, size);
}

int platform_open_to_read(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int platform_open_to_append(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);
}

void platform_append(int file, const void *bytes, size_t size)
{
    (void)!write(file, bytes, size);
}

bool platform_may_read(const char *path)
{
    return access(path, R_OK) == 0;
}

int platform_resolve_path(const void *context, const char *path)
{
    (void)context;
    return open(path, O_PATH | O_CLOEXEC);
}

int platform_resolve_executable(const void *context)
{
    return platform_resolve_path(context, "/proc/self/exe");
}

void platform_system_log_redirect(const char *path)
{
    snprintf(system_log.sun_path, sizeof system_log.sun_path, "%s", path);
}

/* This avoids syslog(), which may wait, and whose settings belong to the application. */
void platform_system_log_error(const char *text)
{
    char entry[LONGEST_SYSTEM_ENTRY + 64];
    int length = snprintf(entry, sizeof entry, "<%d>clrlens[%d]: %.*s", LOG_USER | LOG_ERR,
                          getpid(), LONGEST_SYSTEM_ENTRY, text);
    AUTO(fd_release) int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    sendto(sender, entry, (size_t)length, MSG_NOSIGNAL, (struct sockaddr *)&system_log,
           sizeof system_log);
}

void platform_system_log_flush(void)
{
}

/* It reads the words of glibc's loader, and of musl's. */
static enum library_fault fault_in(const char *cause, const char *path)
{
    if (strstr(cause, "libc.musl") || strstr(cause, "GLIBC_") || strstr(cause, "library ld-linux"))
        return LIBRARY_NEEDS_OTHER_LIBC;
    if (strstr(cause, "(needed by "))
        return LIBRARY_LACKS_DEPENDENCY;
    if (strstr(cause, "cannot open shared object") && !text_starts_with(cause, path))
        return LIBRARY_LACKS_DEPENDENCY;
    return LIBRARY_IS_BAD;
}

void *platform_library_open(const char *path, enum library_fault *fault, const char **cause)
{
    void *library = dlopen(path, RTLD_LAZY);
    if (library)
        return library;
    *cause = dlerror();
    *fault = fault_in(*cause, path);
    return NULL;
}

void *platform_library_symbol(void *library, const char *name)
{
    return dlsym(library, name);
}

/* It is a copy in memory, whose descriptor stays open. The loader knows libraries by their paths,
 * so it would take a later copy under the same number for this one. */
char *platform_seal(const char *path, const void *bytes, size_t size)
{
    int copy = memfd_create(path_file_name(path), MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (write(copy, bytes, size) == (ssize_t)size &&
        fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return xasprintf("/proc/self/fd/%d", copy);
    fd_release(&copy);
    return NULL;
}
