#include "unit.h"

#include "base/alloc.h"
#include "base/units.h"
#include "base/utf16.h"
#include "capture/capture.h"
#include "events/http_status.h"
#include "events/outgoing_events.h"
#include "util/route_text.h"
#include "util/sql_text.h"

static void check_text(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

TEST(a_command_loses_its_values_and_keeps_its_names)
{
    static const char *const cases[][2] = {
        {"SELECT a1,\n\t\"b 2\" FROM t WHERE x = 1.5e3 AND y = @p0 AND z = $1 ",
         "SELECT a1, \"b 2\" FROM t WHERE x = ? AND y = @p0 AND z = $1"},
        {"SET a = 'it''s', b = N'ada', c = '', d = 0xFF", "SET a = ?, b = ?, c = ?, d = ?"},
        {"-- for ada\nSELECT /* don't */ $q$a$$b$q$, $$c$$", "SELECT ?, ?"},
        {"VALUES ('a\\'', 'secret')", "VALUES (?"},
        {"VALUES ('no end", "VALUES (?"},
        {"'", "?"},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_text(sql_without_values(cases[i][0], 100), cases[i][1]);
    check_text(sql_without_values("SELECT éé", 10), "SELECT é...");
    check_text(sql_abbreviated("SELECT alpha, beta, gamma FROM t", 20), "SELECT ... FROM t");
}

TEST(a_route_has_names_where_its_path_had_values)
{
    static const char *const cases[][3] = {
        {"/v1/orders/1/lines/1", "[id, 1],[line, 1]", "/v1/orders/{id}/lines/{line}"},
        {"/Orders/Show/7", "[controller, Orders],[action, Show],[id, 7]", "/Orders/Show/{id}"},
        {"/files/a.pdf", "[name, a],[type, pdf]", "/files/{name}.{type}"},
        {"/docs/a/b", "[rest, a/b],[language, en]", "/docs/{rest}"},
        {"/health", "", "/health"},
        {"/x", "[]", "/x"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_text(route_from_values(cases[i][0], cases[i][1]), cases[i][2]);
    check_text(route_guessed("/v2/7/cafe/00112233-4455-6677-8899-aabbccddeeff/"),
               "/v2/{id}/cafe/{id}/");
    assert_true(route_matches("/users/{name}", "/Users/ada"));
    assert_false(route_matches("/users/{name}", "/users/ada/orders"));
    assert_false(route_matches("/users/{name}", "/users/"));
}

/* Each lies alone on the heap, where the sanitizer sees a read beyond either end. */
TEST(no_short_text_is_read_beyond_its_ends)
{
    static const char alphabet[] = "'\\\"$-/*N1[], ";
    const size_t base = sizeof alphabet;
    for (size_t number = 0; number < base * base * base * base; number++) {
        char letters[5] = "";
        for (size_t i = 0, rest = number; i < 4; i++, rest /= base)
            letters[i] = alphabet[rest % base];
        AUTO(heap_release) char *text = xstrdup(letters);
        AUTO(heap_release) char *sql = sql_without_values(text, 100);
        assert_true(strlen(sql) <= strlen(text));
        AUTO(heap_release) char *route = route_from_values(text, text);
        assert_true(route_matches(route, text));
    }
}

TEST(a_status_is_a_number_or_a_name)
{
    assert_int_equal(http_status_named("599"), 599);
    assert_int_equal(http_status_named("Found"), 302);
    assert_int_equal(http_status_named("NotFound"), 404);
    assert_int_equal(http_status_named("Error"), 0);
}

struct rig {
    struct capture capture;
    struct event_output output;
    struct request_events requests;
    struct outgoing_events calls;
    uint64_t now_ns;
};

static void rig_init(struct rig *rig, bool has_bridge)
{
    *rig = (struct rig){.requests.awaits_status = has_bridge, .calls.wanted = {true, true}};
    capture_init(&rig->capture);
    rig->output = (struct event_output){&rig->capture.tables, &rig->capture.sink, .pid = 1};
}

static void rig_finish(struct rig *rig)
{
    request_events_settle(&rig->requests, &rig->output, rig->now_ns + 1, true);
    request_events_in_flight(&rig->requests, &rig->output, 0, rig->output.sink);
    capture_finish(&rig->capture);
}

static void rig_deinit(struct rig *rig)
{
    outgoing_events_deinit(&rig->calls);
    request_events_deinit(&rig->requests);
    capture_deinit(&rig->capture);
}

/* Each event comes a millisecond after the last. Returns the key of the request's id. */
static uint64_t kestrel(struct rig *rig, char *name, const char *id, const char *path)
{
    AUTO(array_release) uint8_t *payload = NULL;
    AUTO(array_release) uint8_t *units = NULL;
    const char *const fields[] = {"connection", id, "HTTP/2", path, "GET"};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        bytes_append_utf16(&payload, fields[i]);
    rig->now_ns += MILLISECOND;
    request_events_add(&rig->requests, &rig->output,
                       &(struct nettrace_event){&(struct event_type){.name = name}, rig->now_ns,
                                                .payload = cursor_over(payload, arrlenu(payload))});
    bytes_append_utf16(&units, id);
    return hash_bytes(units, arrlenu(units) - 2);
}

static void take(struct rig *rig, struct diagnostic_step step, const char *text)
{
    step.time_ns = rig->now_ns += MILLISECOND;
    step.text = text ? xstrdup(text) : NULL;
    if (step.kind <= STEP_REQUEST_END)
        request_events_take(&rig->requests, &rig->output, &step);
    else
        outgoing_events_take(&rig->calls, &rig->requests, &rig->output, &step);
    free(step.text);
}

#define STEP(rig, text, ...) take(rig, (struct diagnostic_step){.kind = __VA_ARGS__}, text)

TEST(without_the_bridge_a_new_id_goes_to_the_start_with_its_path)
{
    AUTO(rig_deinit) struct rig rig;
    rig_init(&rig, false);
    kestrel(&rig, "RequestStart", "1", "/quick");
    kestrel(&rig, "RequestStart", "2", "/slow");
    kestrel(&rig, "RequestStop", "new 1", "/quick");
    rig.now_ns += SECOND;
    kestrel(&rig, "RequestStop", "new 2", "/rewritten");
    rig_finish(&rig);
    assert_int_equal(arrlenu(rig.capture.requests), 2);
    assert_int_equal(rig.capture.requests[0].duration_ns, 2 * MILLISECOND);
    assert_int_equal(rig.capture.requests[1].duration_ns, SECOND + 2 * MILLISECOND);
}

TEST(an_upgrade_says_nothing_behind_a_proxy_that_always_asks_for_one)
{
    for (int routine = 0; routine < 2; routine++) {
        AUTO(rig_deinit) struct rig rig;
        rig_init(&rig, true);
        uint64_t key = kestrel(&rig, "RequestStart", "1", "/cart");
        STEP(&rig, NULL, STEP_REQUEST_BEGIN, .key = key, .spans = {1}, .is_stream = routine);
        kestrel(&rig, "RequestStop", "1", "/cart");
        STEP(&rig, NULL, STEP_REQUEST_END, .key = key, .spans = {1}, .status = 200);
        key = kestrel(&rig, "RequestStart", "2", "/hub");
        STEP(&rig, NULL, STEP_REQUEST_BEGIN, .key = key, .spans = {2}, .is_stream = true);
        rig_finish(&rig);
        assert_false(rig.capture.requests[0].stream);
        assert_int_equal(rig.capture.requests[1].stream, !routine);
    }
}

/* Each command is EF Core's, which the driver then tells of too. */
static void send_queries(struct rig *rig, uint64_t span, int count)
{
    for (int i = 0; i < count; i++) {
        STEP(rig, "SELECT ?", STEP_EF_CORE_BEGIN, .key = 100, .spans = {99, span});
        STEP(rig, NULL, STEP_DRIVER_BEGIN, .key = 101, .spans = {99, span});
        STEP(rig, NULL, STEP_CALL_END, .key = 100);
        STEP(rig, "SELECT ?", STEP_CALL_END, .key = 101);
    }
}

TEST(only_queries_of_one_request_are_repeats)
{
    for (int count = 4; count <= 5; count++) {
        AUTO(rig_deinit) struct rig rig;
        rig_init(&rig, true);
        const char *const ids[] = {"1", "2"};
        uint64_t keys[2];
        for (size_t i = 0; i < 2; i++) {
            keys[i] = kestrel(&rig, "RequestStart", ids[i], "/orders/7");
            STEP(&rig, NULL, STEP_REQUEST_BEGIN, .key = keys[i], .spans = {i + 1}, .trace = {1, 1});
        }
        send_queries(&rig, 1, 4);
        send_queries(&rig, 2, count);
        send_queries(&rig, 3, 50); /* of no request */
        for (size_t i = 0; i < 2; i++) {
            kestrel(&rig, "RequestStop", ids[i], "/orders/7");
            STEP(&rig, NULL, STEP_REQUEST_END, .key = keys[i], .spans = {i + 1}, .status = 200);
        }
        rig_finish(&rig);
        assert_int_equal(arrlenu(rig.capture.outgoing[OUTGOING_SQL]), 54 + count);
        assert_int_equal(arrlenu(rig.capture.findings), count == 5);
        ARRAY_EACH (finding, rig.capture.findings)
            assert_string_equal(
                tables_string(&rig.capture.tables, finding->summary),
                "GET /orders/{id} sent the same query 5 times in one request (N+1).");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_command_loses_its_values_and_keeps_its_names),
        cmocka_unit_test(a_route_has_names_where_its_path_had_values),
        cmocka_unit_test(no_short_text_is_read_beyond_its_ends),
        cmocka_unit_test(a_status_is_a_number_or_a_name),
        cmocka_unit_test(without_the_bridge_a_new_id_goes_to_the_start_with_its_path),
        cmocka_unit_test(an_upgrade_says_nothing_behind_a_proxy_that_always_asks_for_one),
        cmocka_unit_test(only_queries_of_one_request_are_repeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
