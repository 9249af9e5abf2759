/* Rings written by hand: the orders and the damage that a real agent gives too seldom to test. */
#include <inttypes.h>
#include <jansson.h>
#include <unistd.h>

#include "base/text_add.h"
#include "export/call_json.h"
#include "flow/assembler.h"
#include "metadata/signature.h"
#include "unit.h"

enum { PLAIN, ASYNC, PAIR_TYPE = 5, MOST_CALLS = 64 };

static struct flow_ring ring;

struct bench {
    struct call_sink sink;
    struct tables tables;
    struct catalog catalog;
    struct call_run run;
    struct assembler assembler;
    struct call_json json;
    struct call calls[MOST_CALLS + 1]; /* by id, without values */
    char *last_line;
};

static void end(struct call_sink *sink, const struct call *call)
{
    struct bench *bench = (struct bench *)sink;
    assert_in_range(call->id, call->parent + 1, MOST_CALLS);
    bench->calls[call->id] = *call;
    free(bench->last_line);
    bench->last_line = xstrdup(call_json_line(&bench->json, call));
    json_t *line = json_loads(bench->last_line, JSON_ALLOW_NUL, NULL);
    if (!line)
        fail_msg("not JSON: %s", bench->last_line);
    json_decref(line);
}

static uint32_t thread_began(struct assembler *assembler, const struct chain *chain)
{
    (void)assembler;
    return chain->tid;
}

static void describe(const char *entry, uint32_t size)
{
    memcpy(mempcpy(ring.catalog + ring.catalog_size, &size, 4), entry, size);
    ring.catalog_size += 4 + size;
}

#define DESCRIBE(entry) describe(entry, sizeof(entry) - 1)

static void describe_pair(void)
{
    DESCRIBE("\2\5\0\1\0\0\0\0\0\0\0\0\0Pair\0Pair\0Pair\0"
             "\2\0a\0\0\0\0\0\x08\0\0b\0\x08\0\0\0\x12\0\0\0\0");
}

static void bench_init(struct bench *bench)
{
    memset(&ring, 0, offsetof(struct flow_ring, catalog));
    for (int i = 0; i < 3; i++) {
        memset(&ring.chunks[i], 0, 1024);
        ring.chunks[i].tid = 100 + i;
    }
    ring.used[0] = 3;
    DESCRIBE("\1\0\0\0\0\0A.Plain\0A.dll\0\0\0\0(x)\0\1\1x\0");
    DESCRIBE("\1\1\0\0\0\1A.Async\0A.dll\0\0\0\0()\0\0");
    *bench = (struct bench){.sink = {.wants_json = true, .wants_text = true, .end = end}};
    tables_init(&bench->tables);
    bench->catalog.tables = &bench->tables;
    bench->json.tables = &bench->tables;
    bench->run = (struct call_run){&bench->sink, {0, UINT64_C(1) << 32}, true, .limit = MOST_CALLS};
    bench->assembler =
        (struct assembler){&bench->run, &ring, &bench->catalog, .thread_began = thread_began};
}

static void bench_deinit(struct bench *bench)
{
    assembler_finish(&bench->assembler, 1000);
    assert_int_equal(bench->run.begun, bench->run.ended);
    call_run_release(&bench->run);
    catalog_release(&bench->catalog);
    call_json_deinit(&bench->json);
    tables_deinit(&bench->tables);
    free(bench->last_line);
}

static void write_words(int thread, const void *words, size_t size)
{
    struct chunk *chunk = &ring.chunks[thread];
    memcpy((char *)chunk->words + chunk->size, words, size);
    chunk->size += (uint32_t)roundup(size, 8);
}

static void write_record(int thread, enum wire_record kind, uint64_t depth, uint64_t detail,
                         uint64_t ticks, uint64_t key)
{
    write_words(thread, (uint64_t[]){kind | depth << 8 | detail << 32, ticks, key},
                kind == WIRE_RESUME || kind == WIRE_BIND ? 24 : 16);
}

/* Pair {a: 7, b: "hi"} */
static void write_pair(int thread, uint64_t depth)
{
    static const char value[] =
        "\x43\5\0\x10\0\7\0\0\0\0\0\0\0addresss\1\x08\0\x42\2\0\0\0\2\0h\0i";
    write_words(thread, &(uint64_t){WIRE_VALUE | depth << 8 | sizeof value << 48}, 8);
    write_words(thread, value, sizeof value);
}

static void start_async(void)
{
    write_record(0, WIRE_ENTER, 1, ASYNC, 10, 0);
    write_record(0, WIRE_RESUME, 2, ASYNC, 11, 0);
}

static void finish_async_elsewhere(void)
{
    write_record(1, WIRE_RESUME, 1, ASYNC, 20, 77);
    write_record(1, WIRE_ENTER, 2, PLAIN, 21, 0);
    write_pair(1, 2);
    write_record(1, WIRE_RETURN, 2, 0, 22, 0);
    write_record(1, WIRE_COMPLETE, 1, 0, 23, 0);
    write_record(1, WIRE_RETURN, 1, 0, 24, 0);
}

static void suspend_async(void)
{
    write_record(0, WIRE_BIND, 2, 0, 30, 77);
    write_record(0, WIRE_RETURN, 2, 0, 31, 0);
    write_record(0, WIRE_RETURN, 1, 0, 32, 0);
}

TEST(a_call_that_completes_before_its_key_and_types_are_recorded_is_still_one)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench);
    start_async();
    finish_async_elsewhere();
    assembler_read(&bench.assembler, false);
    suspend_async();
    assembler_read(&bench.assembler, false);
    assert_int_equal(bench.run.ended, 0);
    describe_pair();
    assembler_read(&bench.assembler, false);
    assert_int_equal(bench.run.ended, 2);
    assert_true(bench.calls[1].outcome == CALL_RETURNED && !bench.calls[1].is_partial);
    assert_int_equal(bench.calls[1].duration_ns, 13);
    assert_int_equal(bench.calls[2].parent, 1);
    assert_int_equal(bench.calls[2].tid, 101);
}

TEST(two_calls_that_get_one_pooled_key_in_turn_stay_apart)
{
    const uint64_t key = KEY_IS_POOLED | 77;
    /* The first call's thread records the key before, and then after, the call has completed. */
    for (uint64_t bound_at = 15; bound_at <= 30; bound_at += 15) {
        AUTO(bench_deinit) struct bench bench;
        bench_init(&bench);
        start_async();
        write_record(0, WIRE_BIND, 2, 0, 40, key);
        write_record(1, WIRE_ENTER, 1, ASYNC, 12, 0);
        write_record(1, WIRE_RESUME, 2, ASYNC, 13, 0);
        write_record(1, WIRE_BIND, 2, 0, bound_at, key);
        ring.used[0] = 7;
        for (uint64_t ticks = 20; ticks <= 50; ticks += 30) {
            write_record(2, WIRE_RESUME, 1, ASYNC, ticks, key);
            write_record(2, WIRE_COMPLETE, 1, 0, ticks + 1, 0);
            write_record(2, WIRE_RETURN, 1, 0, ticks + 2, 0);
        }
        assembler_read(&bench.assembler, false);
        assert_int_equal(bench.run.ended, 2);
        assert_int_equal(bench.calls[1].duration_ns, 51 - 10);
        assert_int_equal(bench.calls[2].duration_ns, 21 - 12);
    }
}

TEST(the_callee_of_a_dropped_call_is_marked_and_not_given_to_a_call_that_has_ended)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench);
    write_record(0, WIRE_ENTER, 1, PLAIN, 10, 0);
    write_record(0, WIRE_ENTER, 2, PLAIN, 11, 0);
    write_record(0, WIRE_GAP, 1, 0, 12, 0);
    write_record(0, WIRE_ENTER, 3, PLAIN, 13, 0);
    write_record(0, WIRE_ENTER, 4, PLAIN, 14, 0);
    write_record(0, WIRE_RETURN, 4, 0, 15, 0);
    write_record(0, WIRE_RETURN, 3, 0, 16, 0);
    assembler_read(&bench.assembler, false);
    assert_true(bench.calls[3].parent == 1 && bench.calls[4].parent == 3);
    assert_non_null(strstr(bench.last_line, "\"gap\":true"));
    assert_false(bench.calls[2].follows_gap || bench.calls[4].follows_gap);
}

TEST(lost_ends_and_values_leave_a_well_formed_tree)
{
    AUTO(bench_deinit) struct bench bench;
    bench_init(&bench);
    describe_pair();
    write_record(0, WIRE_ENTER, 1, PLAIN, 10, 0);
    write_pair(0, 1);
    write_record(0, WIRE_ENTER, 2, PLAIN, 11, 0);
    write_record(0, WIRE_ENTER, 3, PLAIN, 12, 0);
    write_record(0, WIRE_ENTER, 2, PLAIN, 13, 0);
    write_record(0, WIRE_RETURN, 2, 0, 14, 0);
    assembler_read(&bench.assembler, false);
    assert_non_null(strstr(bench.last_line, "\"args\":{\"x\":\"?\"}"));
    write_record(0, WIRE_RETURN, 1, 0, 15, 0);
    assembler_read(&bench.assembler, false);
    assert_non_null(strstr(bench.last_line, "{\"x\":{\"$type\":\"Pair\",\"a\":7,\"b\":\"hi\"}}"));
    assert_true(bench.calls[2].outcome == CALL_UNFINISHED &&
                bench.calls[3].outcome == CALL_UNFINISHED);
    assert_true(bench.calls[4].parent == 1 && bench.calls[4].outcome == CALL_RETURNED);
}

TEST(a_damaged_ring_gives_valid_json_and_ends_each_call)
{
    srandom(1);
    uint64_t calls = 0;
    for (int round = 0; round < 30000; round++) {
        AUTO(bench_deinit) struct bench bench;
        bench_init(&bench);
        describe_pair();
        start_async();
        suspend_async();
        finish_async_elsewhere();
        for (long left = 1 + random() % 6; left; left--) {
            uint8_t *part = random() % 3 ? (uint8_t *)&ring.chunks[random() % 2] : ring.catalog;
            size_t offset = (size_t)random() % 192;
            part[offset] =
                (uint8_t)(random() % 2 && part != ring.catalog ? random() : random() % 9);
        }
        for (int reading = 0; reading < 3; reading++)
            assembler_read(&bench.assembler, reading > 0);
        calls += bench.run.begun;
    }
    assert_true(calls > 30000);
}

TEST(numbers_have_the_digits_that_printf_gives)
{
    for (int round = 0; round < 200000; round++) {
        uint64_t any = (uint64_t)random() << 33 ^ (uint64_t)random() << 11 ^ (uint64_t)random(),
                 power = 1;
        for (int digits = round % 20; digits; digits--)
            power *= 10;
        uint64_t number = round < 60 ? power + round / 20 - 1 : any >> round % 64;
        AUTO(array_release) char *text = NULL;
        AUTO(heap_release) char *expected = xasprintf("%" PRIu64, number);
        text_add_number(&text, number);
        assert_string_equal(text, expected);
    }
}

int main(void)
{
    alarm(300);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_that_completes_before_its_key_and_types_are_recorded_is_still_one),
        cmocka_unit_test(two_calls_that_get_one_pooled_key_in_turn_stay_apart),
        cmocka_unit_test(numbers_have_the_digits_that_printf_gives),
        cmocka_unit_test(
            the_callee_of_a_dropped_call_is_marked_and_not_given_to_a_call_that_has_ended),
        cmocka_unit_test(lost_ends_and_values_leave_a_well_formed_tree),
        cmocka_unit_test(a_damaged_ring_gives_valid_json_and_ends_each_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
