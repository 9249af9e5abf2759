#include <alloca.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/linux/process.h"
#include "os/process.h"
#include "os/tracer.h"
#include "unit.h"

static int orders[2], ready[2];

static void *exec_when_told(void *unused)
{
    if (read(orders[0], &(char){0}, 1) == 1)
        execlp("sleep", "sleep", "30", NULL);
    return unused;
}

static int report_and_sleep(void *unused)
{
    (void)unused;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && write(ready[1], "", 1) == 1)
        sleep(30);
    return 0;
}

/* Its first thread waits for a vfork child, and so cannot be stopped. */
static _Noreturn void become_target(void)
{
    /* A failed assertion must not leave it behind, holding the test's output open. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pthread_t second;
    if (pthread_create(&second, NULL, exec_when_told, NULL) != 0)
        _exit(1);
    static _Alignas(16) char stack[1 << 16];
    clone(report_and_sleep, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
    _exit(0);
}

/* An exec in another thread ends the first one without a word to its tracer. */
TEST(a_thread_that_an_exec_replaces_gets_its_result)
{
    assert_true(pipe(orders) == 0 && pipe(ready) == 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0)
        become_target();
    /* If the target fails before it reports, the read then ends instead of waiting for ever. */
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 1);
    struct tracer *tracer = tracer_create();
    assert_true(tracer_request(tracer, pid, pid, 0));
    tracer_submit(tracer);
    struct process process;
    assert_true(process_open(&process, pid));
    for (int waited = 0; !process_status_number(&process, "TracerPid"); waited++, usleep(1000))
        assert_true(waited < 10000);
    process_close(&process);

    assert_int_equal(write(orders[1], "", 1), 1);
    tracer_wait(tracer, clock_now() + 10 * SECOND);
    struct trace_result result;
    bool collected = tracer_collect(tracer, &result);
    kill(pid, SIGKILL);
    tracer_destroy(tracer);
    waitpid(pid, NULL, 0);
    assert_true(collected);
    assert_int_equal(result.error, ESRCH);
}

enum { WORK_STEPS = 3000, DEEPER = 64 << 10 };

/* Works on a stack that is deeper by `depth`, which tells a copy's phase. */
static __attribute__((noinline)) void work(unsigned steps, size_t depth)
{
    volatile char *deep = alloca(depth);
    deep[0] = 0;
    for (unsigned i = 0; i < steps; i++)
        deep[0] = (char)(deep[0] + 1);
}

/* The first quarter of each burst is over before an ordinary stop could be arranged. */
static pid_t start_bursts(useconds_t rest)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (unsigned burst = 0;; burst++) {
        usleep(rest + burst * 37 % 100);
        work(WORK_STEPS, DEEPER);
        work(3 * WORK_STEPS, 16);
    }
}

static struct trace_result await_result(struct tracer *tracer)
{
    struct trace_result result;
    tracer_submit(tracer);
    for (uint64_t deadline = clock_now() + 30 * SECOND; !tracer_collect(tracer, &result);) {
        assert_true(clock_now() < deadline);
        tracer_wait(tracer, deadline);
    }
    return result;
}

static void end_both(struct tracer *tracer, pid_t pid)
{
    kill(pid, SIGKILL);
    tracer_destroy(tracer);
    waitpid(pid, NULL, 0);
}

TEST(a_search_meets_each_part_of_a_burst_in_its_share)
{
    enum { COPIES = 300 };
    pid_t pid = start_bursts(20);
    struct tracer *tracer = tracer_create();
    unsigned early = 0;
    for (unsigned at_work = 0, tries = 0; at_work < COPIES; tries++) {
        assert_true(tries < 100 * COPIES);
        assert_true(tracer_seek(tracer, pid, pid, 0, MILLISECOND));
        struct trace_result result = await_result(tracer);
        assert_int_equal(result.error, 0);
        uint64_t depth =
            (uint64_t)__builtin_frame_address(0) - result.copy.registers.value[REGISTER_SP];
        at_work += !result.in_kernel;
        early += !result.in_kernel && depth > DEEPER;
    }
    end_both(tracer, pid);
    assert_in_range(100 * early / COPIES, 12, 38);
}

TEST(a_search_leaves_a_sleeping_thread_alone_and_can_be_ended)
{
    pid_t pid = start_bursts(600000000);
    struct process process;
    assert_true(process_open(&process, pid));
    for (int waited = 0; !process_status_number(&process, "voluntary_ctxt_switches");
         waited++, usleep(1000))
        assert_true(waited < 10000);
    process_close(&process);
    usleep(100000);
    struct tracer *tracer = tracer_create();
    assert_true(tracer_seek(tracer, pid, pid, 0, MILLISECOND));
    tracer_submit(tracer);
    usleep(100000);
    tracer_pace_search(tracer, pid, 0);
    struct trace_result result = await_result(tracer);
    end_both(tracer, pid);
    assert_int_equal(result.error, TRACE_BLOCKED);
    assert_int_equal(result.stops, 0);
}

TEST(a_search_ends_with_its_thread)
{
    pid_t pid = start_bursts(600000000);
    struct tracer *tracer = tracer_create();
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    assert_true(tracer_seek(tracer, pid, pid, 0, MILLISECOND));
    assert_int_equal(await_result(tracer).error, TRACE_BLOCKED);
    tracer_destroy(tracer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_that_an_exec_replaces_gets_its_result),
        cmocka_unit_test(a_search_meets_each_part_of_a_burst_in_its_share),
        cmocka_unit_test(a_search_leaves_a_sleeping_thread_alone_and_can_be_ended),
        cmocka_unit_test(a_search_ends_with_its_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
