#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/descriptors.h"
#include "sampler/first_readings.h"
#include "unit.h"

enum { MANY = 300 };

static void *rest(void *unused)
{
    pause();
    return unused;
}

static pid_t start_threads(unsigned count)
{
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pthread_t thread;
        for (unsigned i = 1; i < count; i++)
            pthread_create(&thread, NULL, rest, NULL);
        if (write(ready[1], "", 1) == 1)
            pause();
        _exit(1);
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 1);
    close(ready[0]);
    return pid;
}

static void end(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static size_t count_own_descriptors(void)
{
    AUTO(process_close) struct process self;
    assert_true(process_open(&self, getpid()));
    return process_count_descriptors(&self);
}

TEST(a_head_start_reads_every_thread_without_the_caller)
{
    pid_t pid = start_threads(MANY);
    AUTO(head_start_release) struct head_start *head_start = head_start_create(pid);
    assert_non_null(head_start);
    for (int waited = 0; head_start->readings.begun < MANY; waited++, usleep(1000))
        assert_true(waited < 10000);
    AUTO(array_release) pid_t *tids = process_list_threads(&head_start->process);
    assert_int_equal(arrlenu(tids), MANY);
    ARRAY_EACH (tid, tids) {
        struct first_reading *reading = first_readings_take(&head_start->readings);
        assert_int_equal(reading->files.tid, *tid);
        assert_true(reading->is_alive && *reading->status.name);
        thread_files_close(&reading->files);
    }
    assert_null(first_readings_take(&head_start->readings));
    end(pid);
}

TEST(an_unused_head_start_leaves_no_file_open)
{
    pid_t pid = start_threads(MANY);
    size_t before = count_own_descriptors();
    struct head_start *head_start = head_start_create(pid);
    assert_non_null(head_start);
    head_start_release(&head_start);
    assert_int_equal(count_own_descriptors(), before);
    end(pid);
}

TEST(a_small_or_ended_process_gets_none)
{
    pid_t pid = start_threads(3);
    assert_null(head_start_create(pid));
    end(pid);
    assert_null(head_start_create(pid));
}

int main(void)
{
    descriptors_raise_limit();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_head_start_reads_every_thread_without_the_caller),
        cmocka_unit_test(an_unused_head_start_leaves_no_file_open),
        cmocka_unit_test(a_small_or_ended_process_gets_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
