/* Findings from made-up views: each has a case that must fire, and a lookalike that must not. */
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/snapshot.h"
#include "findings/diagnoser.h"
#include "unit.h"

enum { MOST_THREADS = 16, PID = 1 };

#define START (100 * SECOND)
#define GC_WINDOW (400 * MILLISECOND)

/* A process whose runtime says whatever the test sets. Thread ids are indexes. */
struct stage {
    struct view view;
    struct snapshot found;
    struct diagnoser diagnoser;
    struct lock locks[MOST_THREADS];
    uint32_t stacks[MOST_THREADS][RECENT_STACKS];
    pid_t has_run, gc_blocker;
    uint64_t queued;
};

static struct stage *stage_of(struct view *view)
{
    return (struct stage *)view;
}

static bool read_lock(struct view *view, const struct view_thread *thread, struct lock *lock)
{
    *lock = stage_of(view)->locks[thread->tid];
    return lock->address != 0;
}

static char *describe_lock(struct view *view, const struct lock *lock)
{
    (void)view;
    return xasprintf("lock %u", (unsigned)lock->address);
}

static bool has_stayed_blocked(struct view *view, const struct view_thread *thread)
{
    return thread->tid != stage_of(view)->has_run;
}

static uint64_t queued_work(struct view *view)
{
    return stage_of(view)->queued;
}

static pid_t gc_suspender(struct view *view)
{
    (void)view;
    return 0;
}

static pid_t gc_blocker(struct view *view)
{
    return stage_of(view)->gc_blocker;
}

static struct stage *stage_create(void)
{
    static const struct view_reader reader = {read_lock,   describe_lock, has_stayed_blocked,
                                              queued_work, gc_suspender,  gc_blocker};
    struct stage *stage = xcalloc(1, sizeof *stage);
    snapshot_init(&stage->found);
    stage->view =
        (struct view){.reader = &reader, .tables = &stage->found.tables, .pid = PID, .time = START};
    arrsetcap(stage->view.threads, MOST_THREADS);
    diagnoser_init(&stage->diagnoser, START, GC_WINDOW);
    return stage;
}

static void stage_release(struct stage **stage)
{
    diagnoser_deinit(&(*stage)->diagnoser);
    arrfree((*stage)->view.threads);
    snapshot_deinit(&(*stage)->found);
    free(*stage);
}

static uint32_t stack_in(struct stage *stage, const char *method)
{
    struct tables *tables = stage->view.tables;
    struct frame frame = {
        .kind = FRAME_MANAGED, .name = tables_add_string(tables, method), .application = true};
    return tables_add_stack(tables, 0, tables_add_frame(tables, &frame));
}

static struct view_thread *add_thread(struct stage *stage, pid_t tid, const char *method,
                                      enum wait_reason reason)
{
    struct view_thread *thread = arraddnptr(stage->view.threads, 1);
    *thread = (struct view_thread){.tid = tid,
                                   .name = "t",
                                   .stack = stack_in(stage, method),
                                   .is_blocked = reason != WAIT_UNKNOWN,
                                   .waits_forever = true,
                                   .wait.reason = reason};
    return thread;
}

/* Each thread owns the lock of its own number. */
static struct view_thread *add_waiter(struct stage *stage, pid_t tid, pid_t owner)
{
    struct view_thread *thread = add_thread(stage, tid, "Shop.Wait", WAIT_LOCK);
    thread->wait.lock.kind = LOCK_MONITOR;
    stage->locks[tid] =
        (struct lock){.kind = LOCK_MONITOR, .address = (uint64_t)owner, .owner = owner};
    return thread;
}

static void add_workers(struct stage *stage, int blocked, int running)
{
    for (pid_t tid = 1; tid <= blocked + running; tid++)
        add_thread(stage, tid, "Shop.Fetch", tid <= blocked ? WAIT_TASK : WAIT_UNKNOWN)
            ->wait.pool_worker = true;
}

/* A running thread whose last stacks alternate between two methods. */
static void add_runner(struct stage *stage, pid_t tid, const char *even, const char *odd)
{
    for (size_t i = 0; i < RECENT_STACKS; i++)
        stage->stacks[tid][i] = stack_in(stage, i % 2 ? odd : even);
    add_thread(stage, tid, even, WAIT_UNKNOWN)->activity =
        (struct thread_activity){.is_hot = true,
                                 .age_ns = 60 * SECOND,
                                 .stacks = stage->stacks[tid],
                                 .stack_count = RECENT_STACKS};
}

/* Looks after so many milliseconds, and compares the findings that hold, as "kind method;" each. */
static void assert_look(struct stage *stage, uint64_t ms, const char *expected)
{
    struct snapshot_keeper keeper = snapshot_keeper_of(&stage->found);
    stage->view.time += ms * MILLISECOND;
    diagnoser_look(&stage->diagnoser, &stage->view, &keeper.sink);
    size_t ended = arrlenu(stage->found.findings);
    diagnoser_send(&stage->diagnoser, &stage->view, &keeper.sink);
    AUTO(array_release) char *text = NULL;
    for (size_t i = ended; i < arrlenu(stage->found.findings); i++) {
        const struct finding *finding = &stage->found.findings[i];
        text_append(&text, "%s %s;", tables_string(stage->view.tables, finding->kind),
                    tables_string(stage->view.tables, finding->method));
    }
    assert_string_equal(text ? text : "", expected);
}

#define STAGE(name) AUTO(stage_release) struct stage *name = stage_create()

TEST(a_cycle_is_a_deadlock_at_the_second_look)
{
    STAGE(stage);
    add_waiter(stage, 4, 2);
    add_waiter(stage, 2, 3);
    add_waiter(stage, 3, 2);
    assert_look(stage, 0, "");
    assert_look(stage, 3, "deadlock Shop.Wait;");
    const struct finding *found = &arrlast(stage->found.findings);
    assert_int_equal(arrlenu(found->threads), 2);
    assert_non_null(strstr(tables_string(stage->view.tables, found->summary), "2 -> 3 -> 2"));
    assert_non_null(strstr(tables_string(stage->view.tables, found->evidence), "1 more thread is"));
}

TEST(a_cycle_with_a_timeout_is_no_deadlock)
{
    STAGE(stage);
    add_waiter(stage, 2, 3);
    add_waiter(stage, 3, 2)->waits_forever = false;
    assert_look(stage, 0, "");
    assert_look(stage, 3, "");
}

TEST(a_cycle_whose_thread_ran_meanwhile_is_no_deadlock)
{
    STAGE(stage);
    add_waiter(stage, 2, 3);
    add_waiter(stage, 3, 2);
    stage->has_run = 3;
    assert_look(stage, 0, "");
    assert_look(stage, 3, "");
}

TEST(contention_blames_the_owner_and_a_lone_waiter_needs_time)
{
    STAGE(stage);
    add_thread(stage, 2, "Shop.Hold", WAIT_SLEEP);
    add_waiter(stage, 3, 2);
    assert_look(stage, 0, "");
    assert_look(stage, 10, "");
    assert_look(stage, 50, "lock-contention Shop.Hold;");
}

TEST(one_instant_proves_a_queue_but_not_a_lone_waiter)
{
    STAGE(stage);
    stage->view.is_instant = true;
    add_thread(stage, 2, "Shop.Hold", WAIT_SLEEP);
    add_waiter(stage, 3, 2);
    assert_look(stage, 0, "");
    add_waiter(stage, 4, 2);
    assert_look(stage, 0, "lock-contention Shop.Hold;");
}

TEST(a_finding_outlasts_a_short_lull)
{
    STAGE(stage);
    add_waiter(stage, 2, 3);
    add_waiter(stage, 3, 2);
    assert_look(stage, 0, "");
    assert_look(stage, 100, "deadlock Shop.Wait;");
    ARRAY_CLEAR(stage->view.threads);
    assert_look(stage, 100, "deadlock Shop.Wait;");
    assert_look(stage, 500, "");
    assert_int_equal(arrlast(stage->found.findings).duration_ns, 100 * MILLISECOND);
}

TEST(blocked_workers_starve_only_while_work_is_queued)
{
    STAGE(stage);
    add_workers(stage, 3, 1);
    assert_look(stage, 0, "");
    assert_look(stage, 200, "");
    stage->queued = 9;
    assert_look(stage, 100, "");
    assert_look(stage, 100, "");
    assert_look(stage, 100, "pool-starvation Shop.Fetch;");
}

TEST(a_pool_that_mostly_runs_is_not_starved)
{
    STAGE(stage);
    add_workers(stage, 5, 2);
    stage->queued = 9;
    assert_look(stage, 0, "");
    assert_look(stage, 200, "");
}

TEST(a_long_suspension_is_a_stall_of_the_thread_that_blocks_it)
{
    STAGE(stage);
    add_thread(stage, 2, "Shop.Native", WAIT_UNKNOWN);
    stage->gc_blocker = 2;
    stage->view.gc = (struct view_gc){.is_paused = true, .paused_at = START};
    assert_look(stage, 30, "");
    assert_look(stage, 100, "");
    assert_look(stage, 100, "gc-stall Shop.Native;");
}

TEST(one_instant_proves_a_stall_only_of_a_blocked_thread)
{
    STAGE(stage);
    stage->view.is_instant = true;
    struct view_thread *thread = add_thread(stage, 2, "Shop.Native", WAIT_UNKNOWN);
    stage->gc_blocker = 2;
    stage->view.gc.is_paused = true;
    assert_look(stage, 0, "");
    thread->is_blocked = true;
    assert_look(stage, 0, "gc-stall Shop.Native;");
}

TEST(pauses_are_heavy_from_a_quarter_of_a_window)
{
    STAGE(stage);
    add_thread(stage, 2, "Shop.Allocate", WAIT_GC);
    assert_look(stage, 0, "");
    stage->view.gc.paused_total_ns += 99 * MILLISECOND;
    assert_look(stage, 400, "");
    assert_look(stage, 1, "");
    stage->view.gc.paused_total_ns += 101 * MILLISECOND;
    assert_look(stage, 400, "");
    assert_look(stage, 1, "gc-heavy Shop.Allocate;");
}

TEST(a_thread_is_busy_only_if_it_stays_in_one_method)
{
    STAGE(stage);
    add_runner(stage, 2, "Shop.Loop", "Shop.Loop");
    add_runner(stage, 3, "Shop.GetCart", "Shop.GetOrder");
    assert_look(stage, 0, "");
    assert_look(stage, 200, "");
    assert_look(stage, 100, "busy-thread Shop.Loop;");
}

TEST(a_thread_that_waits_in_between_is_not_busy)
{
    STAGE(stage);
    add_runner(stage, 2, "Shop.Loop", "Shop.Loop");
    for (int look = 0; look < 5; look++) {
        stage->view.threads->activity.last_wait++;
        assert_look(stage, 200, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cycle_is_a_deadlock_at_the_second_look),
        cmocka_unit_test(a_cycle_with_a_timeout_is_no_deadlock),
        cmocka_unit_test(a_cycle_whose_thread_ran_meanwhile_is_no_deadlock),
        cmocka_unit_test(contention_blames_the_owner_and_a_lone_waiter_needs_time),
        cmocka_unit_test(one_instant_proves_a_queue_but_not_a_lone_waiter),
        cmocka_unit_test(a_finding_outlasts_a_short_lull),
        cmocka_unit_test(blocked_workers_starve_only_while_work_is_queued),
        cmocka_unit_test(a_pool_that_mostly_runs_is_not_starved),
        cmocka_unit_test(a_long_suspension_is_a_stall_of_the_thread_that_blocks_it),
        cmocka_unit_test(one_instant_proves_a_stall_only_of_a_blocked_thread),
        cmocka_unit_test(pauses_are_heavy_from_a_quarter_of_a_window),
        cmocka_unit_test(a_thread_is_busy_only_if_it_stays_in_one_method),
        cmocka_unit_test(a_thread_that_waits_in_between_is_not_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
