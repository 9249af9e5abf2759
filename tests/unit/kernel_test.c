/* Kernels that a test cannot boot: one with a CPU offline, and one whose /proc has no NSpid. The
 * linker sends the calls of syscall, sysconf and ioctl here. */
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/clock.h"
#include "os/perf.h"
#include "os/process.h"
#include "unit.h"

enum { CPUS = 4, LARGEST_MAPPING = 4 << 20 };

/* A bit for each CPU. */
static unsigned online, watched;

static int events_off;

long made_up_sysconf(int name) __asm__("__wrap_sysconf");
long real_sysconf(int name) __asm__("__real_sysconf");
long made_up_syscall(long number, const struct perf_event_attr *attributes, pid_t tid,
                     int cpu) __asm__("__wrap_syscall");
int made_up_ioctl(int fd, unsigned long request) __asm__("__wrap_ioctl");

int made_up_ioctl(int fd, unsigned long request)
{
    assert_true(fd >= 0);
    events_off += (request == PERF_EVENT_IOC_DISABLE) - (request == PERF_EVENT_IOC_ENABLE);
    return 0;
}

long made_up_sysconf(int name)
{
    if (name == _SC_NPROCESSORS_ONLN)
        return __builtin_popcount(online);
    return name == _SC_NPROCESSORS_CONF ? CPUS : real_sysconf(name);
}

/* As in Linux, only an event of a whole CPU needs that CPU to be online. */
long made_up_syscall(long number, const struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    assert_int_equal(number, SYS_perf_event_open);
    assert_int_equal(attributes->type, PERF_TYPE_SOFTWARE);
    if (tid == -1 && !(online >> cpu & 1)) {
        errno = ENODEV;
        return -1;
    }
    if (tid == -1)
        watched |= 1U << cpu;
    int fd = memfd_create("event", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, LARGEST_MAPPING), 0);
    return fd;
}

static void switch_often(struct perf *perf)
{
    perf_count_switches(perf, 100000000);
    clock_sleep_until(clock_now() + 60 * MILLISECOND);
    perf_drain(perf, NULL, NULL);
}

TEST(a_threads_own_events_are_off_while_the_cpus_are_watched)
{
    online = 0xf;
    struct error err;
    struct perf *perf = perf_create(10 * MILLISECOND, &err);
    struct perf_watch *watch = perf_watch(perf, 7);
    assert_non_null(watch);
    switch_often(perf);
    assert_true(perf_watches_cpus(perf));
    assert_int_equal(events_off, CPUS);
    for (int waited = 0; perf_watches_cpus(perf); waited++, usleep(100000)) {
        assert_true(waited < 100);
        perf_drain(perf, NULL, NULL);
    }
    assert_int_equal(events_off, 0);
    perf_unwatch(&watch);
    perf_destroy(perf);
}

TEST(the_cpus_that_are_online_are_watched_and_so_is_one_that_comes_back)
{
    online = 0xd;
    struct error err;
    struct perf *perf = perf_create(10 * MILLISECOND, &err);
    assert_non_null(perf);
    switch_often(perf);
    assert_true(perf_watches_cpus(perf));
    assert_int_equal(watched, 0xd);
    online = 0xf;
    clock_sleep_until(clock_now() + 500 * MILLISECOND);
    switch_often(perf);
    assert_int_equal(watched, 0xf);
    perf_destroy(perf);
}

static pid_t inner_tid_with(const char *status)
{
    char path[] = "/tmp/clrlens-test-XXXXXX";
    assert_non_null(mkdtemp(path));
    AUTO(process_close) struct process process = {.pid = 7, .folder = open(path, O_RDONLY)};
    mkdirat(process.folder, "task", 0700);
    mkdirat(process.folder, "task/7", 0700);
    AUTO(fd_release)
    int file = status ? openat(process.folder, "task/7/status", O_WRONLY | O_CREAT, 0600) : -1;
    if (status)
        dprintf(file, "%s", status);
    pid_t inner = process_inner_tid(&process, 7);
    unlinkat(process.folder, "task/7/status", 0);
    unlinkat(process.folder, "task/7", AT_REMOVEDIR);
    unlinkat(process.folder, "task", AT_REMOVEDIR);
    rmdir(path);
    return inner;
}

TEST(without_nspid_a_thread_knows_itself_by_its_outer_id)
{
    assert_int_equal(inner_tid_with("Name:\tShop\nPid:\t7\n"), 7);
    assert_int_equal(inner_tid_with("Name:\tShop\nPid:\t7\nNSpid:\t7\t1\n"), 1);
    assert_int_equal(inner_tid_with(NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpus_that_are_online_are_watched_and_so_is_one_that_comes_back),
        cmocka_unit_test(a_threads_own_events_are_off_while_the_cpus_are_watched),
        cmocka_unit_test(without_nspid_a_thread_knows_itself_by_its_outer_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
