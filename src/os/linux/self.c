#include "os/self.h"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"

uid_t self_user(void)
{
    return geteuid();
}

char *self_host_name(void)
{
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    return xstrdup(name);
}

char **self_environment(void)
{
    char **environment = NULL;
    for (char **setting = environ; *setting; setting++)
        arrput(environment, *setting);
    return environment;
}

bool self_is_terminal(FILE *stream)
{
    return isatty(fileno(stream));
}

void self_become(char *const *command, char *const *settings, int kept, struct error *err)
{
    fcntl(kept, F_SETFD, 0);
    ARRAY_EACH (setting, settings) {
        AUTO(heap_release) char *name = xstrdup(*setting);
        char *value = name;
        strsep(&value, "=");
        setenv(name, value, true);
    }
    execvp(command[0], command);
    error_errno(err, "cannot run %s", command[0]);
}

static void carry_on(int signal_number)
{
    (void)signal_number;
}

/* Unlike SIG_IGN, a handler is not inherited by the commands that we start. */
int self_run(int argc, char **argv, int (*run)(int argc, char **argv))
{
    signal(SIGXFSZ, carry_on);
    return run(argc, argv);
}

static char *volatile unfinished_file;

static void discard_and_end(int signal_number)
{
    const char *path = unfinished_file;
    if (path)
        unlink(path);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

void self_delete_if_interrupted(const char *path)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    char *earlier = unfinished_file;
    unfinished_file = path ? xstrdup(path) : NULL;
    free(earlier);
    for (size_t i = 0; path && i < COUNT_OF(endings); i++)
        if (signal(endings[i], discard_and_end) == SIG_IGN)
            signal(endings[i], SIG_IGN);
}

/* Left to itself, malloc raises this threshold, and then keeps large blocks that were freed. */
void self_return_large_blocks(void)
{
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

void self_trim_heap(void)
{
    malloc_trim(0);
}

/* The shorter the turn, the sooner it comes; but the tracer needs about 200 µs to stop a thread.
 * Kernels before 6.12 ignore its length. */
void self_prefer_short_turns(void)
{
    enum { TURN_NS = 300000, RESET_ON_FORK = 1 };
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER || attributes.nice < 0)
        return;
    attributes.turn_ns = TURN_NS;
    /* A command that we start must not inherit it. The flag would also reset a negative nice. */
    attributes.flags = RESET_ON_FORK;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}
