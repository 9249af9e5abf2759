#include "unit.h"

#include "base/alloc.h"
#include "base/units.h"
#include "base/utf16.h"
#include "capture/capture.h"
#include "nettrace/payload.h"
#include "nettrace/payload_plan.h"
#include "nettrace/runtime_events.h"

static void add_field(uint8_t **description, enum value_kind kind, const char *name)
{
    bytes_append_uint(description, kind, 4);
    bytes_append_utf16(description, name);
}

/* Checks that it is JSON, and returns it on the heap. */
static char *text_of(struct event_type type, const uint8_t *payload, size_t size)
{
    AUTO(array_release) char *text = NULL;
    payload_to_text(&(struct nettrace_event){&type, .payload = cursor_over(payload, size)}, &text);
    arrfree(type.plan);
    json_auto_t *object = json_loads(text, 0, NULL);
    assert_true(json_is_object(object));
    return xstrdup(text);
}

static struct event_type described(uint8_t *description)
{
    return (struct event_type){"Shop", "Sold", .fields = description};
}

TEST(every_character_survives_at_every_place)
{
    AUTO(array_release) uint8_t *description = NULL;
    bytes_append_uint(&description, 1, 4);
    add_field(&description, VALUE_STRING, "a \"name\" that is longer than one step's lead");
    static const char *const odd[] = {"\"", "\\", "\n", "\x7f", "é", "\u2022", "\U0001F600"};
    for (size_t i = 0; i < COUNT_OF(odd) * 20; i++) {
        AUTO(heap_release)
        char *value = xasprintf("%*s%s, and so on", (int)(i % 20), "", odd[i / 20]);
        AUTO(array_release) uint8_t *payload = NULL;
        bytes_append_utf16(&payload, value);
        AUTO(heap_release) char *text = text_of(described(description), payload, arrlenu(payload));
        json_auto_t *object = json_loads(text, 0, NULL);
        assert_string_equal(json_string_value(json_object_iter_value(json_object_iter(object))),
                            value);
    }
}

TEST(an_event_of_the_runtime_may_have_fewer_fields_or_more)
{
    const struct event_type start = {PROVIDER_RUNTIME, "", .id = RUNTIME_GC_START};
    const uint32_t payload[] = {7, 2, 1, 0, 99};
    const struct {
        size_t size;
        const char *text;
    } cases[] = {
        {0, "{}"},
        {10, "{\"Count\":7,\"Depth\":2}"},
        {20, "{\"Count\":7,\"Depth\":2,\"Reason\":1,\"Type\":0}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(heap_release) char *text = text_of(start, (const uint8_t *)payload, cases[i].size);
        assert_string_equal(text, cases[i].text);
    }
}

TEST(a_payload_that_would_explode_is_given_as_bytes)
{
    AUTO(array_release) uint8_t *description = NULL;
    const uint32_t arrays_of_nothing[] = {1, VALUE_ARRAY, VALUE_ARRAY, VALUE_OBJECT, 0};
    bytes_append(&description, arrays_of_nothing, sizeof arrays_of_nothing);
    bytes_append_utf16(&description, "all");
    uint8_t payload[4096];
    memset(payload, 0xff, sizeof payload);
    AUTO(heap_release) char *text = text_of(described(description), payload, sizeof payload);
    assert_memory_equal(text, "{\"bytes\":\"ffff", 14);
}

TEST(any_description_and_payload_give_an_object)
{
    size_t decoded = 0;
    for (uint64_t seed = 0; seed < 20000; seed++) {
        AUTO(array_release) uint8_t *description = NULL;
        uint64_t random[2] = {hash_bytes(&seed, sizeof seed)};
        random[1] = hash_bytes(random, sizeof *random) * random[0];
        bytes_append_uint(&description, 1 + seed % 2, 4);
        for (unsigned shift = 0; shift < 40; shift += 8) {
            bytes_append_uint(&description, (random[0] >> shift) % 21, 4);
            bytes_append_uint(&description, 0, random[1] >> shift & 1 ? 2 : 0);
        }
        AUTO(heap_release)
        char *text = text_of(described(description), (uint8_t *)random, 1 + seed / 2 % 16);
        decoded += !strstr(text, "bytes");
    }
    assert_in_range(decoded, 100, 10000);
}

/* In milliseconds; a pause with no number is a polled one. */
static void put_pause(struct capture *capture, uint64_t from, uint64_t to, uint32_t number)
{
    SINK_PUT(&capture->sink, RECORD_GC,
             .gc = {from * MILLISECOND, (to - from) * MILLISECOND, .pid = 1, .number = number});
}

TEST(a_polled_pause_counts_only_where_no_exact_one_does)
{
    AUTO(capture_deinit) struct capture capture;
    capture_init(&capture);
    put_pause(&capture, 10, 20, 0);   /* before the events began */
    put_pause(&capture, 105, 405, 0); /* one GC */
    put_pause(&capture, 100, 400, 1);
    put_pause(&capture, 502, 640, 0); /* two, with no poll between them */
    put_pause(&capture, 490, 501, 2);
    put_pause(&capture, 503, 635, 3);
    put_pause(&capture, 705, 2000, 0); /* one, and then another that is stuck */
    put_pause(&capture, 700, 710, 4);
    capture_finish(&capture);
    const uint64_t expected[][2] = {{10, 20},   {100, 400}, {490, 501},
                                    {503, 635}, {700, 710}, {710, 2000}};
    assert_int_equal(arrlenu(capture.gc_pauses), COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(capture.gc_pauses[i].time_ns, expected[i][0] * MILLISECOND);
        assert_int_equal(capture.gc_pauses[i].duration_ns,
                         (expected[i][1] - expected[i][0]) * MILLISECOND);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_character_survives_at_every_place),
        cmocka_unit_test(an_event_of_the_runtime_may_have_fewer_fields_or_more),
        cmocka_unit_test(a_payload_that_would_explode_is_given_as_bytes),
        cmocka_unit_test(any_description_and_payload_give_an_object),
        cmocka_unit_test(a_polled_pause_counts_only_where_no_exact_one_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
