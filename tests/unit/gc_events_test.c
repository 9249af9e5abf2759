#include "unit.h"

#include "base/alloc.h"
#include "capture/capture.h"
#include "events/gc_events.h"
#include "nettrace/runtime_events.h"

enum { COLLECTOR = 1, BACKGROUND, SAMPLER, FOR_OTHER = 0 };

struct step {
    uint64_t time_ns;
    uint32_t tid, id, payload[4];
};

struct expected {
    uint64_t from_ns, to_ns;
    uint32_t number;
    const char *reason;
};

// clang-format off
#define SUSPEND(time, tid, reason) \
    {time, tid, RUNTIME_SUSPEND_BEGIN, {reason}}, {(time) + 1, tid, RUNTIME_SUSPEND_END, {0}}
#define RESTART(time, tid) \
    {(time) - 1, tid, RUNTIME_RESTART_BEGIN, {0}}, {time, tid, RUNTIME_RESTART_END, {0}}
// clang-format on

static void check(const struct step *steps, size_t count, const struct expected *pauses,
                  size_t pause_count)
{
    AUTO(capture_deinit) struct capture capture;
    capture_init(&capture);
    struct event_output output = {&capture.tables, &capture.sink, .pid = 1};
    AUTO(gc_events_deinit) struct gc_events gcs = {0};
    for (const struct step *step = steps; step < steps + count; step++) {
        struct nettrace_event event = {&(struct event_type){.id = step->id}, step->time_ns,
                                       .tid = step->tid,
                                       .payload = cursor_over(step->payload, sizeof step->payload)};
        gc_events_add(&gcs, &output, &event);
    }
    gc_events_settle(&gcs, &output, UINT64_MAX, 0, false);
    assert_int_equal(arrlenu(capture.gc_pauses), pause_count);
    for (size_t i = 0; i < pause_count; i++) {
        const struct gc_pause *pause = &capture.gc_pauses[i];
        assert_int_equal(pause->time_ns, pauses[i].from_ns);
        assert_int_equal(pause->time_ns + pause->duration_ns, pauses[i].to_ns);
        assert_int_equal(pause->number, pauses[i].number);
        assert_string_equal(tables_string(&capture.tables, pause->reason), pauses[i].reason);
    }
}

TEST(a_suspension_for_no_gc_is_no_pause)
{
    const struct step steps[] = {
        SUSPEND(10, SAMPLER, FOR_OTHER),
        RESTART(20, SAMPLER),
        SUSPEND(30, COLLECTOR, SUSPEND_FOR_GC), /* which then finds no GC needed */
        RESTART(40, COLLECTOR),
        SUSPEND(100, COLLECTOR, SUSPEND_FOR_GC),
        {105, COLLECTOR, RUNTIME_GC_START, {7}},
        {110, SAMPLER, RUNTIME_SUSPEND_BEGIN, {FOR_OTHER}}, /* which waits for its turn */
        RESTART(120, COLLECTOR),
        {121, SAMPLER, RUNTIME_SUSPEND_END, {0}},
        RESTART(150, SAMPLER),
    };
    check(steps, COUNT_OF(steps), (struct expected[]){{100, 120, 7, "allocation"}}, 1);
}

TEST(a_change_of_the_heap_count_does_not_go_to_an_old_background_gc)
{
    const struct step steps[] = {
        SUSPEND(10, COLLECTOR, SUSPEND_FOR_GC),
        {15, COLLECTOR, RUNTIME_GC_START, {1, 2, 0, 1}},
        RESTART(20, COLLECTOR),
        SUSPEND(30, BACKGROUND, SUSPEND_FOR_GC_PREPARATION),
        RESTART(40, BACKGROUND),
        {45, BACKGROUND, RUNTIME_GC_END, {1}},
        SUSPEND(50, COLLECTOR, SUSPEND_FOR_GC),
        {55, COLLECTOR, RUNTIME_GC_START, {2}},
        RESTART(60, COLLECTOR),
        SUSPEND(70, COLLECTOR, SUSPEND_FOR_GC_PREPARATION),
        RESTART(80, COLLECTOR),
    };
    const struct expected pauses[] = {{10, 20, 1, "allocation"},
                                      {30, 40, 1, "allocation"},
                                      {50, 60, 2, "allocation"},
                                      {70, 80, 2, GC_REASON_HEAP_COUNT}};
    check(steps, COUNT_OF(steps), pauses, COUNT_OF(pauses));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_suspension_for_no_gc_is_no_pause),
        cmocka_unit_test(a_change_of_the_heap_count_does_not_go_to_an_old_background_gc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
