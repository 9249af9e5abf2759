#include "unit.h"

#include "base/alloc.h"
#include "base/units.h"
#include "capture/lens_writer.h"
#include "watch/excerpt.h"

enum { INTERVAL = 10 * MILLISECOND, PID = 7, TID = 8, CULPRIT = 9 };

TEST(a_ring_keeps_the_latest_whole_chunks)
{
    AUTO(ring_deinit) struct ring ring;
    struct error err;
    assert_true(ring_init(&ring, 1000, &err));
    uint8_t given[1000];
    AUTO(array_release) uint8_t *chunk = NULL;
    for (uint64_t latest = 1; latest < 250; latest++) {
        ring.time_ns = latest;
        ring_add(&ring, memset(given, (int)latest, latest), latest);
        uint64_t position = 0, time_ns, expected = ring_oldest_time(&ring);
        for (; ring_read(&ring, &position, ring.end, &chunk, &time_ns); expected++) {
            assert_int_equal(time_ns, expected);
            assert_int_equal(arrlenu(chunk), expected);
            assert_memory_equal(chunk, memset(given, (int)expected, expected), expected);
        }
        assert_int_equal(expected, latest + 1);
        assert_true(!ring.oldest || ring.end - ring.oldest + RING_LABEL_SIZE + latest > 1000);
    }
    ring_add(&ring, given, sizeof given);
    assert_int_equal(ring.refused, 1);
    assert_int_equal(ring_oldest_time(&ring), 247);
}

TEST(what_began_before_the_origin_is_trimmed)
{
    struct origin origin = {.time_ns = 10 * SECOND, .interval_ns = INTERVAL};
    struct record run = {RECORD_SAMPLE, .sample = {9 * SECOND, .cpu_ns = 3000, .count = 150}};
    assert_true(origin_apply(&origin, &run));
    assert_true(run.sample.time_ns == 0 && run.sample.count == 50 && run.sample.cpu_ns == 1000);

    struct record request = {RECORD_REQUEST, .request = {4 * SECOND, .duration_ns = 8 * SECOND}};
    assert_true(origin_apply(&origin, &request));
    assert_true(request.request.time_ns == 0 && request.request.duration_ns == 2 * SECOND);

    struct record mark = {RECORD_MARK, .mark.time_ns = 11 * SECOND};
    assert_true(origin_apply(&origin, &mark));
    assert_int_equal(mark.mark.time_ns, SECOND);
    assert_false(origin_apply(&origin, &mark));
}

/* Each second has a chunk with 100 samples, `requests` quick ones, and a slow one. */
static void put_second(struct sink *sink, uint64_t second, uint64_t requests)
{
    uint64_t start = second * SECOND;
    for (uint64_t i = 0; i < 100; i++)
        SINK_PUT(sink, RECORD_SAMPLE,
                 .sample = {start + i * INTERVAL, .pid = PID, .tid = TID, .count = 1});
    for (uint64_t i = 0; i <= requests; i++)
        SINK_PUT(sink, RECORD_REQUEST,
                 .request = {start + i, i ? 1 : SECOND / 2, .id = start + i + 1, .pid = PID,
                             .tid = i == 777 ? CULPRIT : TID});
}

/* A quarter of the records have three quarters of the bytes, and come with a fixed period. */
static void put_allocations(struct sink *sink, uint64_t second, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        SINK_PUT(sink, RECORD_ALLOCATION,
                 .allocation = {.time_ns = second * SECOND + i,
                                .bytes = i % 4 ? 100003 : 900027,
                                .pid = PID,
                                .tid = TID,
                                .heap = i % 4 ? ALLOCATED_SMALL : ALLOCATED_LARGE});
}

static struct excerpt load_excerpt(uint64_t seconds, uint64_t requests, uint64_t allocations,
                                   uint64_t focus_ns, struct capture *capture)
{
    AUTO(file_release) FILE *file = tmpfile();
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables);
    AUTO(lens_writer_deinit) struct lens_writer writer;
    lens_writer_init(&writer, &tables, file);
    AUTO(array_release) struct chunk_place *chunks = NULL;
    for (uint64_t second = 0; second < seconds; second++) {
        uint64_t offset = (uint64_t)ftell(file);
        put_second(&writer.sink, second, requests);
        put_allocations(&writer.sink, second, allocations);
        lens_writer_flush(&writer);
        arrput(chunks,
               ((struct chunk_place){offset, (uint64_t)ftell(file) - offset, second * SECOND}));
    }
    fflush(file);
    struct excerpt excerpt = {.file = fileno(file),
                              .chunks = chunks,
                              .budget = 2 * MEGABYTE,
                              .focus_ns = focus_ns,
                              .focus_tid = CULPRIT,
                              .origin.interval_ns = INTERVAL,
                              .end_ns = seconds * SECOND};
    capture_init(capture);
    excerpt_load(&excerpt, capture);
    capture_finish(capture);
    return excerpt;
}

TEST(a_report_shows_all_that_fits)
{
    AUTO(capture_deinit) struct capture capture;
    struct excerpt excerpt = load_excerpt(20, 100, 0, 15 * SECOND, &capture);
    assert_true(!excerpt.left_out && !excerpt.origin.time_ns && excerpt.end_ns == 20 * SECOND);
    assert_int_equal(arrlenu(capture.requests), 20 * 101);
}

TEST(thinned_allocations_keep_their_total_and_their_shares)
{
    AUTO(capture_deinit) struct capture capture;
    struct excerpt excerpt = load_excerpt(20, 0, 4000, 15 * SECOND, &capture);
    assert_true(excerpt.left_out > 70000 && !excerpt.origin.time_ns);
    uint64_t total = UINT64_C(20) * 1000 * 12 * 100003, large = 0;
    assert_in_range(capture.allocated_bytes, total / 100 * 99, total);
    const struct allocation *kept = capture_thread(&capture, PID, TID)->allocations;
    ARRAY_EACH (allocation, kept)
        large += allocation->heap == ALLOCATED_LARGE ? allocation->bytes : 0;
    assert_in_range(large, total / 100 * 70, total / 100 * 80);
}

TEST(or_else_the_time_around_its_trigger_with_the_rare_events)
{
    AUTO(capture_deinit) struct capture capture;
    uint64_t focus_ns = 390 * SECOND + 777;
    struct excerpt excerpt = load_excerpt(400, 1000, 0, focus_ns, &capture);
    uint64_t seconds = (excerpt.end_ns - excerpt.origin.time_ns) / SECOND, slow = 0, culprits = 0;
    assert_in_range(seconds, 30, 200);
    assert_int_equal(excerpt.end_ns, 400 * SECOND);
    assert_int_equal(excerpt.origin.utc_ns, excerpt.origin.time_ns);
    assert_int_equal(capture.threads->sample_count, seconds * 100);
    assert_int_equal(arrlenu(capture.requests) + excerpt.left_out, seconds * 1001);
    ARRAY_EACH (request, capture.requests) {
        slow += request->duration_ns > 1;
        culprits += request->time_ns + excerpt.origin.time_ns == focus_ns;
    }
    assert_int_equal(slow, seconds);
    assert_int_equal(culprits, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ring_keeps_the_latest_whole_chunks),
        cmocka_unit_test(what_began_before_the_origin_is_trimmed),
        cmocka_unit_test(a_report_shows_all_that_fits),
        cmocka_unit_test(thinned_allocations_keep_their_total_and_their_shares),
        cmocka_unit_test(or_else_the_time_around_its_trigger_with_the_rare_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
