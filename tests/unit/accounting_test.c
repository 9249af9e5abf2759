#include "base/units.h"
#include "sampler/accounting.h"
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
                       .paced = true,
                       .blocked = {.state = STATE_BLOCKED, .stack = WAIT_STACK},
                       .sink = &timeline->sink},
    };
    return &timeline->accounting;
}

static void a_burst_after_a_wait_takes_the_last_intervals(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    accounting_add_time(accounting, 2 * INTERVAL, INTERVAL);
    accounting_add_copy(accounting, WORK_STACK);
    accounting_add_copy(accounting, OTHER_STACK);
    accounting_wake(accounting, 8);
    assert_false(accounting_spend(accounting, 8));
    accounting_flush(accounting);
    assert_string_equal(timeline.slots, "-----23q");
    assert_int_equal(timeline.cpu_ns, 2 * INTERVAL);
}

static void short_bursts_add_up_to_their_share(void **state)
{
    (void)state;
    struct timeline timeline;
    struct accounting *accounting = start(&timeline);
    for (uint64_t end = 1; end <= 12; end++) {
        accounting_add_time(accounting, INTERVAL / 4, 0);
        if (end % 4 == 0)
            accounting_add_copy(accounting, WORK_STACK);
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
    accounting_settle_all(accounting, 3, UNKNOWN_STACK);
    accounting_flush(accounting);
    assert_string_equal(timeline.slots, "4qq");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_after_a_wait_takes_the_last_intervals),
        cmocka_unit_test(short_bursts_add_up_to_their_share),
        cmocka_unit_test(a_thread_never_seen_still_gets_every_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
