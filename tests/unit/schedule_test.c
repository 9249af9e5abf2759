/* Which hits become captures, and when. */
#include "watch/schedule.h"

#include "base/alloc.h"
#include "base/units.h"
#include "unit.h"

static const struct trigger SLOW = {.kind = TRIGGER_REQUEST};
static const struct trigger ANY_CRASH = {.kind = TRIGGER_CRASH, .unasked = true};

#define SCHEDULE(most)                                                                             \
    struct ring ring = {.capacity = 1000};                                                         \
    AUTO(schedule_deinit)                                                                          \
    struct schedule schedule = {&ring, 5 * SECOND, 30 * SECOND, .count = (most)}

static bool offer(struct schedule *schedule, const struct trigger *trigger, uint64_t second)
{
    if (!schedule_accepts(schedule, trigger->kind, second * SECOND))
        return false;
    schedule_add_hit(schedule, &(struct trigger_hit){trigger, .time_ns = second * SECOND});
    return true;
}

/* Returns the number of hits in the capture that is due, or 0 if none is. */
static size_t save_at(struct schedule *schedule, uint64_t second, bool is_written)
{
    struct planned_save save;
    if (!schedule_take(schedule, second * SECOND, false, &save))
        return 0;
    schedule_settle(schedule, &save, is_written, second * SECOND);
    size_t hits = arrlenu(save.hits);
    planned_save_release(&save);
    return hits;
}

TEST(a_capture_waits_for_after_and_is_followed_by_the_cooldown)
{
    SCHEDULE(0);
    assert_true(offer(&schedule, &SLOW, 10));
    assert_false(offer(&schedule, &SLOW, 11));
    assert_int_equal(save_at(&schedule, 14, true), 0);
    assert_int_equal(save_at(&schedule, 15, true), 1);
    assert_false(offer(&schedule, &SLOW, 44));
    assert_true(offer(&schedule, &SLOW, 45));
}

TEST(a_ring_that_fills_fast_is_cut_early)
{
    SCHEDULE(0);
    assert_true(offer(&schedule, &SLOW, 10));
    ring.end = 500;
    assert_int_equal(save_at(&schedule, 11, true), 0);
    ring.end = 501;
    assert_int_equal(save_at(&schedule, 11, true), 1);
}

TEST(only_written_captures_reach_the_count)
{
    SCHEDULE(1);
    assert_true(offer(&schedule, &SLOW, 10));
    assert_int_equal(save_at(&schedule, 15, false), 1);
    assert_false(schedule_is_complete(&schedule));
    assert_false(offer(&schedule, &SLOW, 15));
    assert_true(offer(&schedule, &SLOW, 16));
    assert_int_equal(save_at(&schedule, 21, true), 1);
    assert_true(schedule_is_complete(&schedule));
    assert_false(offer(&schedule, &SLOW, 1000));
}

TEST(a_crash_joins_an_open_capture_and_does_not_delay_it)
{
    SCHEDULE(0);
    assert_true(offer(&schedule, &SLOW, 10));
    assert_true(offer(&schedule, &ANY_CRASH, 14));
    assert_int_equal(save_at(&schedule, 15, true), 2);
    assert_int_equal(save_at(&schedule, 1000, true), 0);
}

TEST(crashes_in_a_loop_give_one_capture_for_each_cooldown_and_are_not_counted)
{
    SCHEDULE(1);
    assert_true(offer(&schedule, &ANY_CRASH, 10));
    assert_int_equal(save_at(&schedule, 15, true), 1);
    assert_true(offer(&schedule, &ANY_CRASH, 16));
    assert_true(offer(&schedule, &ANY_CRASH, 17));
    assert_int_equal(save_at(&schedule, 44, true), 0);
    assert_int_equal(save_at(&schedule, 45, true), 2);
    assert_false(schedule_is_complete(&schedule));
}

TEST(at_most_sixteen_requests_wait)
{
    SCHEDULE(0);
    struct planned_save request = {.cause = SAVE_COMMAND, .caller = -1};
    for (int i = 0; i < 16; i++)
        assert_true(schedule_add(&schedule, request));
    assert_false(schedule_add(&schedule, request));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_capture_waits_for_after_and_is_followed_by_the_cooldown),
        cmocka_unit_test(a_ring_that_fills_fast_is_cut_early),
        cmocka_unit_test(only_written_captures_reach_the_count),
        cmocka_unit_test(a_crash_joins_an_open_capture_and_does_not_delay_it),
        cmocka_unit_test(crashes_in_a_loop_give_one_capture_for_each_cooldown_and_are_not_counted),
        cmocka_unit_test(at_most_sixteen_requests_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
