#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "sampler/brief_threads.h"
#include "sampler/stop_totals.h"
#include "unit.h"

#define INTERVAL (10 * MILLISECOND)

enum { WAIT_STACK = 1, WORK_STACK, OTHER_STACK, UNKNOWN_STACK, MOST_SLOTS = 64 };

/* Spells each interval's sample: its stack's number if running, 'q' if runnable, '-' if blocked. */
struct timeline {
    struct sink sink;
    struct accounting accounting;
    char slots[MOST_SLOTS + 1];
    uint64_t cpu_ns;
};

static void spell(struct sink *sink, const struct record *record)
{
    struct timeline *timeline = (struct timeline *)sink;
    const struct sample *run = &record->sample;
    for (uint64_t slot = run->time_ns / INTERVAL, i = 0; i < run->count; i++) {
        assert_int_equal(timeline->slots[slot + i], 0);
        timeline->slots[slot + i] = (char)(run->state == STATE_RUNNING    ? '0' + run->stack
                                           : run->state == STATE_RUNNABLE ? 'q'
                                                                          : '-');
    }
    timeline->cpu_ns += run->cpu_ns;
}

static struct accounting *start(struct timeline *timeline)
{
    *timeline = (struct timeline){
        .sink = {spell},
        .accounting = {.interval_ns = INTERVAL,
                       .source = COPIES_BY_PERF,
                       .unknown_stack = UNKNOWN_STACK,
                       .blocked = {.state = STATE_BLOCKED, .stack = WAIT_STACK},
                       .sink = &timeline->sink},
    };
    return &timeline->accounting;
}

static void see(struct accounting *accounting, uint32_t stack, enum copy_place place)
{
    accounting_add_copy(accounting, (struct cpu_copy){stack, place, 0});
    accounting_add_sighting(accounting, stack);
}

static void a_burst_after_a_wait_takes_the_last_intervals(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    accounting_add_time(accounting, 2 * INTERVAL, INTERVAL);
    see(accounting, WORK_STACK, AT_WORK);
    see(accounting, OTHER_STACK, AT_WORK);
    accounting_wake(accounting, 8);
    assert_false(accounting_spend(accounting, 8));
    accounting_flush(accounting);
    assert_string_equal(timeline.slots, "-----23q");
    assert_int_equal(timeline.cpu_ns, 2 * INTERVAL);
}

static void copies_of_a_restless_thread_keep_their_times(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    accounting_add_time(accounting, 2 * INTERVAL, 0);
    accounting_add_copy(accounting, (struct cpu_copy){OTHER_STACK, AT_WORK, 5});
    accounting_add_copy(accounting, (struct cpu_copy){WORK_STACK, AT_WORK, 2});
    accounting_spread(accounting, 8);
    accounting_settle_blocked(accounting, 8);
    accounting_flush(accounting);
    assert_string_equal(timeline.slots, "--2--3--");
    assert_int_equal(timeline.cpu_ns, 2 * INTERVAL);
}

static void time_between_polls_is_spread_evenly_and_in_full(void **state)
{
    (void)state;
    enum { THREADS = 800, STEP = 8 };
    unsigned running_at[STEP] = {0};
    for (uint32_t tid = 1; tid <= THREADS; tid++) {
        struct timeline timeline;
        struct accounting *accounting = start(&timeline);
        accounting->source = COPIES_BY_STOPS;
        accounting->run.tid = tid;
        accounting_add_time(accounting, 2 * INTERVAL, 3 * INTERVAL);
        see(accounting, WORK_STACK, AT_WORK);
        accounting_spread(accounting, STEP);
        accounting_spend(accounting, STEP);
        accounting_settle_blocked(accounting, STEP);
        accounting_flush(accounting);
        unsigned running = 0, queued = 0;
        for (size_t slot = 0; slot < STEP; slot++) {
            running_at[slot] += timeline.slots[slot] == '2';
            running += timeline.slots[slot] == '2';
            queued += timeline.slots[slot] == 'q';
        }
        assert_int_equal(running, 2);
        assert_int_equal(queued, 3);
    }
    for (size_t slot = 0; slot < STEP; slot++)
        assert_in_range(running_at[slot], THREADS / 4 - 50, THREADS / 4 + 50);
}

static void short_bursts_add_up_to_their_share(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    for (uint64_t end = 1; end <= 12; end++) {
        accounting_add_time(accounting, INTERVAL / 4, 0);
        if (end % 4 == 0)
            see(accounting, WORK_STACK, AT_WORK);
        if (accounting_spend(accounting, end))
            accounting_settle_blocked(accounting, end);
    }
    accounting_flush(accounting);
    assert_string_equal(timeline.slots, "---2---2---2");
    assert_int_equal(timeline.cpu_ns, 3 * INTERVAL);
}

static void a_thread_never_seen_still_gets_every_interval(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    accounting->blocked = (struct sample){0};
    accounting_add_time(accounting, INTERVAL, 0);
    accounting_settle_all(accounting, 3);
    accounting_flush(accounting);
    assert_string_equal(timeline.slots, "4qq");
}

static void a_wait_that_a_signal_breaks_does_not_end_in_earlier_work(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    accounting->source = COPIES_BY_STOPS;
    see(accounting, WORK_STACK, AT_WORK);
    accounting_settle_blocked(accounting, 3);
    accounting_add_time(accounting, INTERVAL / 50, 0);
    accounting_settle_all(accounting, 4);
    accounting_flush(accounting);
    assert_string_equal(timeline.slots, "----");
    assert_int_equal(timeline.cpu_ns, INTERVAL / 50);
}

/* The thread runs without a pause from interval `start` on, and no copy comes. */
static void run_unseen(struct accounting *accounting, uint64_t start, uint64_t end)
{
    for (uint64_t slot = start; slot < end; slot++) {
        accounting_add_time(accounting, INTERVAL, 0);
        accounting_spend(accounting, slot + 1);
    }
    accounting_settle_all(accounting, end);
    accounting_flush(accounting);
}

static void a_copy_stands_in_for_a_while_and_no_longer(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    accounting->source = COPIES_BY_STOPS;
    see(accounting, WORK_STACK, AT_WORK);
    run_unseen(accounting, 0, 20);
    assert_string_equal(timeline.slots, "22222222222222224444");
}

static void copies_of_a_restless_thread_share_the_gaps(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    accounting->source = COPIES_BY_STOPS;
    accounting->has_few_copies = true;
    see(accounting, WORK_STACK, AT_WORK);
    run_unseen(accounting, 0, 2);
    see(accounting, OTHER_STACK, IN_CALL);
    run_unseen(accounting, 2, 20);
    assert_string_equal(timeline.slots, "22333232323232323344");
}

/* Spells only the samples on a CPU, one after another. */
static void spell_running(struct sink *sink, const struct record *record)
{
    struct timeline *timeline = (struct timeline *)sink;
    for (uint32_t i = 0; record->sample.state == STATE_RUNNING && i < record->sample.count; i++)
        timeline->slots[strlen(timeline->slots)] = (char)('0' + record->sample.stack);
}

static void moments_of_work_that_no_stop_finds_are_shown_as_unknown(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    timeline.sink.put = spell_running;
    accounting->source = COPIES_BY_STOPS;
    for (uint64_t end = 1; end <= 1000; end++) {
        accounting_add_time(accounting, INTERVAL / 300, 0);
        if (accounting_spend(accounting, end))
            accounting_settle_blocked(accounting, end);
    }
    assert_string_equal(timeline.slots, "444");

    /* Work that begins later still waits for its stop. */
    accounting_add_time(accounting, 3 * INTERVAL, 0);
    assert_true(accounting_spend(accounting, 1003));
    see(accounting, WORK_STACK, AT_WORK);
    accounting_settle_all(accounting, 1003);
    accounting_flush(accounting);
    assert_string_equal(timeline.slots, "444222");
}

static void time_that_perf_cannot_see_never_goes_to_what_it_saw(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    accounting->source = COPIES_BY_USER_PERF;
    see(accounting, WORK_STACK, AT_WORK);
    run_unseen(accounting, 0, 4);
    assert_true(accounting_wants_stand_in(accounting));
    accounting_add_stand_in(accounting, (struct cpu_copy){OTHER_STACK, IN_CALL, 0});
    assert_false(accounting_wants_stand_in(accounting));
    see(accounting, WORK_STACK, AT_WORK);
    run_unseen(accounting, 4, 8);
    assert_string_equal(timeline.slots, "24442333");
}

static void a_queued_thread_is_in_calls_no_longer_than_the_kernel_says(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    accounting->source = COPIES_BY_STOPS;
    for (uint64_t slot = 0; slot < 14; slot++) {
        if (slot == 10)
            accounting_add_kernel_time(accounting, 2 * INTERVAL);
        see(accounting, slot ? OTHER_STACK : WORK_STACK, slot ? QUEUED_IN_CALL : AT_WORK);
        run_unseen(accounting, slot, slot + 1);
    }
    assert_string_equal(timeline.slots, "23333332223322");
}

static bool has_note(uint64_t copies, uint64_t samples, uint64_t other_samples)
{
    struct stop_totals totals = {copies, samples * INTERVAL, other_samples * INTERVAL};
    AUTO(heap_release) char *note = stop_totals_note(&totals, INTERVAL);
    return note != NULL;
}

static void shares_that_rest_on_few_stops_are_called_rough(void **state)
{
    (void)state;
    struct stop_totals totals = {40, 3 * SECOND, SECOND / 5};
    AUTO(heap_release) char *note = stop_totals_note(&totals, INTERVAL);
    assert_non_null(strstr(note, "only 40 times, so each such stack counts for about 2.3%."));
    assert_false(has_note(200, 300, 0));
    assert_false(has_note(600, 6000, 0));
    assert_false(has_note(40, 300, 900));
    assert_false(has_note(2, 10, 0));
    assert_false(has_note(0, 300, 0));
}

/* Counts the samples of each stack, and checks that no made-up thread has two at once. */
struct tally {
    struct sink sink;
    bool taken[MOST_SLOTS][4];
    unsigned of[UNKNOWN_STACK + 1];
    uint64_t cpu_ns;
};

static void count(struct sink *sink, const struct record *record)
{
    struct tally *tally = (struct tally *)sink;
    const struct sample *sample = &record->sample;
    uint32_t lane = (sample->tid - FIRST_BRIEF_TID) / 2;
    assert_in_range(lane, 0, 3);
    assert_false(tally->taken[sample->time_ns / INTERVAL][lane]);
    tally->taken[sample->time_ns / INTERVAL][lane] = true;
    tally->of[sample->stack]++;
    tally->cpu_ns += sample->cpu_ns;
}

static void threads_that_ended_share_the_time_that_the_process_used(void **state)
{
    (void)state;
    struct tally tally = {.sink = {count}};
    struct brief_threads brief = {
        .interval_ns = INTERVAL, .unknown_stack = UNKNOWN_STACK, .sink = &tally.sink};
    assert_false(brief_threads_settle(&brief, 1, 2 * INTERVAL));
    assert_true(brief_threads_settle(&brief, 2, INTERVAL));
    brief_threads_add_copy(&brief, 7, (struct cpu_copy){WORK_STACK, AT_WORK, 0});
    brief_threads_add_copy(&brief, 8, (struct cpu_copy){WAIT_STACK, QUEUED_IN_CALL, 0});
    brief_threads_add_copy(&brief, 9, (struct cpu_copy){OTHER_STACK, IN_CALL, 0});
    brief_threads_add_copy(&brief, 10, (struct cpu_copy){WORK_STACK, AT_WORK, 0});
    struct accounting lasting = {.run = {.tid = 10}};
    brief_threads_return_copies(&brief, &lasting);
    assert_int_equal(lasting.copy_count, 1);
    brief_threads_settle(&brief, 6, 10 * INTERVAL);
    assert_memory_equal(tally.of, ((unsigned[]){0, 0, 5, 5, 1}), sizeof tally.of);
    assert_int_equal(tally.cpu_ns, 13 * INTERVAL);
    assert_int_equal(brief.lane_count, 3);
    brief_threads_deinit(&brief);
}

static void kernel_time_of_ended_threads_that_no_stop_saw_is_unknown(void **state)
{
    (void)state;
    struct tally tally = {.sink = {count}};
    struct brief_threads brief = {
        .interval_ns = INTERVAL, .unknown_stack = UNKNOWN_STACK, .sink = &tally.sink};
    brief_threads_add_copy(&brief, 7, (struct cpu_copy){OTHER_STACK, IN_CALL, 0});
    for (pid_t tid = 8; tid < 12; tid++)
        brief_threads_add_copy(&brief, tid, (struct cpu_copy){WORK_STACK, AT_WORK, 0});
    brief_threads_add_kernel_time(&brief, 3 * INTERVAL, 10 * INTERVAL);
    brief_threads_settle(&brief, 5, 12 * INTERVAL);
    assert_memory_equal(tally.of, ((unsigned[]){0, 0, 7, 2, 1}), sizeof tally.of);
    brief_threads_deinit(&brief);
}

static void a_refused_stop_counts_toward_that_kernel_time(void **state)
{
    (void)state;
    struct tally tally = {.sink = {count}};
    struct brief_threads brief = {
        .interval_ns = INTERVAL, .unknown_stack = UNKNOWN_STACK, .sink = &tally.sink};
    brief_threads_add_copy(&brief, 7, (struct cpu_copy){UNKNOWN_STACK, AT_WORK, 0});
    brief_threads_settle(&brief, 1, 4 * INTERVAL);
    brief_threads_add_copy(&brief, 8, (struct cpu_copy){WORK_STACK, AT_WORK, 0});
    brief_threads_add_kernel_time(&brief, 2 * INTERVAL, 10 * INTERVAL);
    brief_threads_settle(&brief, 5, 8 * INTERVAL);
    assert_memory_equal(tally.of, ((unsigned[]){0, 0, 8, 0, 2}), sizeof tally.of);
    brief_threads_deinit(&brief);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_after_a_wait_takes_the_last_intervals),
        cmocka_unit_test(copies_of_a_restless_thread_keep_their_times),
        cmocka_unit_test(time_between_polls_is_spread_evenly_and_in_full),
        cmocka_unit_test(short_bursts_add_up_to_their_share),
        cmocka_unit_test(a_thread_never_seen_still_gets_every_interval),
        cmocka_unit_test(a_wait_that_a_signal_breaks_does_not_end_in_earlier_work),
        cmocka_unit_test(a_copy_stands_in_for_a_while_and_no_longer),
        cmocka_unit_test(copies_of_a_restless_thread_share_the_gaps),
        cmocka_unit_test(moments_of_work_that_no_stop_finds_are_shown_as_unknown),
        cmocka_unit_test(time_that_perf_cannot_see_never_goes_to_what_it_saw),
        cmocka_unit_test(a_queued_thread_is_in_calls_no_longer_than_the_kernel_says),
        cmocka_unit_test(shares_that_rest_on_few_stops_are_called_rough),
        cmocka_unit_test(threads_that_ended_share_the_time_that_the_process_used),
        cmocka_unit_test(kernel_time_of_ended_threads_that_no_stop_saw_is_unknown),
        cmocka_unit_test(a_refused_stop_counts_toward_that_kernel_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
