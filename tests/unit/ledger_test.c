#include "base/units.h"
#include "sampler/ledger.h"
#include "unit.h"

#define INTERVAL (10 * MILLISECOND)

enum { WAIT_STACK = 1, WORK_STACK, OTHER_STACK, UNKNOWN_STACK, MOST_SLOTS = 64 };

/* Spells each interval's sample: its stack's number if running, 'q' if runnable, '-' if blocked. */
struct timeline {
    struct sink sink;
    struct ledger ledger;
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

static struct ledger *start(struct timeline *timeline)
{
    *timeline = (struct timeline){
        .sink = {spell},
        .ledger = {.interval_ns = INTERVAL,
                   .paced = true,
                   .blocked = {.state = STATE_BLOCKED, .stack = WAIT_STACK},
                   .sink = &timeline->sink},
    };
    return &timeline->ledger;
}

static void a_burst_after_a_wait_takes_the_last_intervals(void **state)
{
    (void)state;
    struct timeline timeline;
    struct ledger *ledger = start(&timeline);
    ledger_add_time(ledger, 2 * INTERVAL, INTERVAL);
    ledger_add_copy(ledger, WORK_STACK);
    ledger_add_copy(ledger, OTHER_STACK);
    ledger_wake(ledger, 8);
    assert_false(ledger_spend(ledger, 8));
    ledger_flush(ledger);
    assert_string_equal(timeline.slots, "-----23q");
    assert_int_equal(timeline.cpu_ns, 2 * INTERVAL);
}

static void short_bursts_add_up_to_their_share(void **state)
{
    (void)state;
    struct timeline timeline;
    struct ledger *ledger = start(&timeline);
    for (uint64_t end = 1; end <= 12; end++) {
        ledger_add_time(ledger, INTERVAL / 4, 0);
        if (end % 4 == 0)
            ledger_add_copy(ledger, WORK_STACK);
        if (ledger_spend(ledger, end))
            ledger_settle_blocked(ledger, end);
    }
    ledger_flush(ledger);
    assert_string_equal(timeline.slots, "---2---2---2");
    assert_int_equal(timeline.cpu_ns, 3 * INTERVAL);
}

static void a_thread_never_seen_still_gets_every_interval(void **state)
{
    (void)state;
    struct timeline timeline;
    struct ledger *ledger = start(&timeline);
    ledger->blocked = (struct sample){0};
    ledger_add_time(ledger, INTERVAL, 0);
    ledger_settle_all(ledger, 3, UNKNOWN_STACK);
    ledger_flush(ledger);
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
