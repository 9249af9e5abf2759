/* Triggers on made-up records: each has a case that must fire, and a lookalike that must not. */
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "trigger/levels.h"
#include "trigger/matches.h"
#include "unit.h"

enum { PID = 7, TID = 8 };

struct fixture {
    struct trigger_listener listener;
    struct tables tables;
    struct trigger trigger;
    struct armed_trigger armed;
    struct trigger_hit last;
    uint64_t quiet_until;
};

static bool accepts(struct trigger_listener *self, enum trigger_kind kind, uint64_t time_ns)
{
    (void)kind;
    return time_ns >= ((struct fixture *)self)->quiet_until;
}

static void remember(struct trigger_listener *self, const struct trigger_hit *hit)
{
    ((struct fixture *)self)->last = *hit;
}

static void arm(struct fixture *fixture, const char *text)
{
    *fixture = (struct fixture){.listener = {accepts, remember}};
    tables_init(&fixture->tables);
    struct error err;
    assert_true(trigger_parse(text, &fixture->trigger, &err));
    fixture->armed =
        (struct armed_trigger){&fixture->trigger, &fixture->listener, .hold_ns = 3 * SECOND};
}

static void disarm(struct fixture *fixture)
{
    armed_deinit(&fixture->armed);
    trigger_deinit(&fixture->trigger);
    tables_deinit(&fixture->tables);
}

static bool fires(struct fixture *fixture, struct record record)
{
    uint64_t before = fixture->armed.fired;
    match_record(&fixture->tables, &fixture->armed, &record);
    return fixture->armed.fired > before;
}

#define ARM(text)                                                                                  \
    AUTO(disarm) struct fixture fixture;                                                           \
    arm(&fixture, text)
#define FIRES(type, ...) fires(&fixture, (struct record){type, __VA_ARGS__})
#define TEXT(text) tables_add_string(&fixture.tables, text)

TEST(an_exception_matches_by_type_or_by_message)
{
    ARM("exception:timeout");
    struct exception thrown = {SECOND, PID, TID, TEXT("IOException"), .message = TEXT("time out")};
    assert_false(FIRES(RECORD_EXCEPTION, .exception = thrown));
    assert_false(FIRES(RECORD_LOG, .log.message = TEXT("timeout")));
    thrown.type = TEXT("TimeoutException");
    assert_true(FIRES(RECORD_EXCEPTION, .exception = thrown));
    assert_string_equal(fixture.last.detail, "TimeoutException: time out");
    assert_int_equal(fixture.last.tid, TID);
    assert_true(FIRES(RECORD_EXCEPTION, .exception.message = TEXT("a timeout")));
}

TEST(a_hit_that_the_listener_refuses_is_not_counted)
{
    ARM("gc-gen2");
    fixture.quiet_until = 2 * SECOND;
    struct gc_pause gc = {.time_ns = 2 * SECOND - 1, .number = 1, .generation = 2, .blocking = 1};
    assert_false(FIRES(RECORD_GC, .gc = gc));
    gc.time_ns++;
    assert_true(FIRES(RECORD_GC, .gc = gc));
}

TEST(only_a_finding_of_a_crash_is_a_crash)
{
    ARM("crash");
    assert_false(
        FIRES(RECORD_FINDING, .finding = {.kind = TEXT("deadlock"), .summary = TEXT("crash")}));
    assert_true(FIRES(RECORD_FINDING, .finding.kind = TEXT(FINDING_KIND_CRASH)));
}

TEST(a_pause_fires_at_the_moment_that_it_passed_its_limit)
{
    ARM("gc-pause>200ms");
    assert_false(FIRES(RECORD_GC, .gc = {SECOND, 200 * MILLISECOND, .number = 1}));
    assert_false(FIRES(RECORD_GC, .gc = {SECOND, SECOND, .number = 0}));
    assert_true(FIRES(RECORD_GC, .gc = {SECOND, SECOND, .number = 1}));
    assert_int_equal(fixture.last.time_ns, 1200 * MILLISECOND);
}

TEST(gen2_means_a_blocking_collection)
{
    ARM("gc-gen2");
    assert_false(FIRES(RECORD_GC, .gc = {.number = 1, .generation = 2}));
    assert_false(FIRES(RECORD_GC, .gc = {.number = 1, .generation = 1, .blocking = 1}));
    assert_true(FIRES(RECORD_GC, .gc = {.number = 1, .generation = 2, .blocking = 1}));
}

TEST(a_slow_request_must_match_too)
{
    ARM("request>2s:^GET /cart");
    struct request slow = {SECOND, 3 * SECOND, .method = TEXT("GET"), .path = TEXT("/cart/1"),
                           .unfinished = 1};
    struct request quick = slow, other = slow;
    quick.duration_ns = 2 * SECOND;
    other.method = TEXT("POST");
    assert_false(FIRES(RECORD_REQUEST, .request = quick));
    assert_false(FIRES(RECORD_REQUEST, .request = other));
    assert_true(FIRES(RECORD_REQUEST, .request = slow));
    assert_int_equal(fixture.last.time_ns, 3 * SECOND);
}

TEST(a_range_of_statuses_includes_its_ends)
{
    ARM("status:500-503");
    for (uint32_t status = 499; status <= 504; status++)
        assert_int_equal(FIRES(RECORD_REQUEST, .request.status = status),
                         status != 499 && status != 504);
    assert_false(FIRES(RECORD_REQUEST, .request = {.status = 500, .unfinished = 1}));
}

TEST(a_log_matches_by_message_and_not_by_category)
{
    ARM("log:payment \\d+ failed");
    assert_false(FIRES(RECORD_LOG, .log.category = TEXT("payment 1 failed")));
    assert_false(FIRES(RECORD_LOG, .log.message = TEXT("payment d failed")));
    assert_true(FIRES(RECORD_LOG, .log.message = TEXT("Payment 12 failed")));
}

TEST(an_event_matches_by_provider_name_and_payload)
{
    ARM("event:Shop/Placed;.total>1000");
    struct event large = {
        .provider = TEXT("Shop"), .name = TEXT("Placed"), .payload = TEXT("{\"total\":1001}")};
    struct event small = large, other = large;
    small.payload = TEXT("{\"total\":1000}");
    other.name = TEXT("Paid");
    assert_false(FIRES(RECORD_EVENT, .event = small));
    assert_false(FIRES(RECORD_EVENT, .event = other));
    assert_true(FIRES(RECORD_EVENT, .event = large));
    assert_string_equal(fixture.last.detail, "Shop/Placed {\"total\":1001}");
}

/* One reading a second: '+' is past the limit, '-' is at it, 'o' is past it in another series, and
 * ' ' is none. Returns the second at which the trigger first fired, or -1. */
static int first_hit(const char *readings)
{
    ARM("counter:Shop/queue>100");
    for (int second = 0; readings[second]; second++) {
        struct counter counter = {(uint64_t)second * SECOND, 101, PID, .name = TEXT("Shop/queue")};
        counter.value -= readings[second] == '-';
        counter.tags = TEXT(readings[second] == 'o' ? "shard=2" : "");
        if (readings[second] != ' ' && FIRES(RECORD_COUNTER, .counter = counter))
            return second;
    }
    return -1;
}

TEST(a_level_must_hold_in_one_series_without_a_break)
{
    assert_int_equal(first_hit("++++"), 3);
    assert_int_equal(first_hit("+++-+++"), -1);
    assert_int_equal(first_hit("+++-++++"), 7);
    assert_int_equal(first_hit("++oo"), -1);
    assert_int_equal(first_hit("++   +"), -1);
}

TEST(a_total_fires_once_for_each_process_whatever_the_rate)
{
    ARM("total:Shop/orders>100");
    struct counter counter = {SECOND, 500, PID, .name = TEXT("Shop/orders"), .total = 100};
    assert_false(FIRES(RECORD_COUNTER, .counter = counter));
    counter.value = 1;
    counter.total = 101;
    assert_true(FIRES(RECORD_COUNTER, .counter = counter));
    assert_string_equal(fixture.last.detail, "the total of Shop/orders is 101");
    counter.time_ns += 60 * SECOND;
    assert_false(FIRES(RECORD_COUNTER, .counter = counter));
    counter.pid++;
    assert_true(FIRES(RECORD_COUNTER, .counter = counter));
}

TEST(a_requests_limit_may_be_a_clock)
{
    ARM("request>00:00:02:/cart");
    assert_int_equal(fixture.trigger.limit_ns, 2 * SECOND);
    assert_true(pattern_matches(fixture.trigger.pattern, "GET /cart"));
}

/* Reads this very process once, with no time for which the level must hold. */
static bool fires_on_reading(const char *text)
{
    ARM(text);
    fixture.armed.hold_ns = 0;
    AUTO(array_release) struct armed_trigger *all = NULL;
    arrput(all, fixture.armed);
    AUTO(subjects_release) struct subject *subjects = NULL;
    arrput(subjects, (struct subject){0});
    assert_true(process_open(&subjects->process, process_own_id()));
    levels_poll(&(struct levels){0}, all, subjects, 0);
    fixture.armed = *all;
    return fixture.armed.fired;
}

TEST(levels_are_read_from_the_process)
{
    assert_true(fires_on_reading("threads<2"));
    assert_false(fires_on_reading("threads>1"));
    assert_true(fires_on_reading("rss>1KB"));
    assert_false(fires_on_reading("rss<1KB"));
}

TEST(every_kind_of_finding_is_a_trigger)
{
    struct error err;
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        struct trigger trigger;
        assert_true(trigger_parse(finding_traits(kind)->name, &trigger, &err));
        assert_int_equal(trigger.kind, kind == FINDING_CRASH ? TRIGGER_CRASH : TRIGGER_FINDING);
        assert_int_equal(trigger.finding, kind);
        trigger_deinit(&trigger);
    }
    struct trigger refused;
    assert_false(trigger_parse("gc-heavy>50%", &refused, &err));
    assert_false(trigger_parse("gc-heav", &refused, &err));
    assert_non_null(strstr(err.message, "gc-heavy"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exception_matches_by_type_or_by_message),
        cmocka_unit_test(a_hit_that_the_listener_refuses_is_not_counted),
        cmocka_unit_test(only_a_finding_of_a_crash_is_a_crash),
        cmocka_unit_test(every_kind_of_finding_is_a_trigger),
        cmocka_unit_test(a_pause_fires_at_the_moment_that_it_passed_its_limit),
        cmocka_unit_test(gen2_means_a_blocking_collection),
        cmocka_unit_test(a_slow_request_must_match_too),
        cmocka_unit_test(a_range_of_statuses_includes_its_ends),
        cmocka_unit_test(a_log_matches_by_message_and_not_by_category),
        cmocka_unit_test(an_event_matches_by_provider_name_and_payload),
        cmocka_unit_test(a_level_must_hold_in_one_series_without_a_break),
        cmocka_unit_test(a_total_fires_once_for_each_process_whatever_the_rate),
        cmocka_unit_test(a_requests_limit_may_be_a_clock),
        cmocka_unit_test(levels_are_read_from_the_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
