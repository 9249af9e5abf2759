#include "unit.h"

#include "base/alloc.h"
#include "base/units.h"
#include "capture/capture.h"
#include "capture/lens_format.h"
#include "capture/lens_writer.h"

enum { CHUNKS = 3 };

struct file {
    char *data;
    size_t size, chunk_ends[CHUNKS];
};

/* One thread with 100 samples in each chunk, and a finding that grows. */
static struct file write_capture(void)
{
    struct file file = {0};
    FILE *stream = open_memstream(&file.data, &file.size);
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables);
    AUTO(lens_writer_deinit) struct lens_writer writer;
    lens_writer_init(&writer, &tables, stream);
    struct frame leaf = {.name = tables_add_string(&tables, "Shop.Cart.Add"), .line = 12};
    uint32_t root = tables_add_stack(&tables, 0, tables_add_label(&tables, "clone"));
    uint32_t stack = tables_add_stack(&tables, root, tables_add_frame(&tables, &leaf));
    AUTO(array_release) uint32_t *tids = NULL;
    arrput(tids, 8);
    for (uint64_t i = 0; i < CHUNKS; i++) {
        SINK_PUT(&writer.sink, RECORD_CAPTURE, .capture = {.interval_ns = 10 * MILLISECOND});
        SINK_PUT(&writer.sink, RECORD_THREAD,
                 .thread = {7, 8, tables_add_string(&tables, "a\xff")});
        SINK_PUT(&writer.sink, RECORD_SAMPLE,
                 .sample = {.time_ns = i * SECOND,
                            .cpu_ns = 5,
                            .pid = 7,
                            .tid = 8,
                            .count = 100,
                            .stack = stack});
        SINK_PUT(&writer.sink, RECORD_FINDING,
                 .finding = {.duration_ns = i * SECOND, .pid = 7, .threads = tids});
        if (i == CHUNKS - 1)
            SINK_PUT(&writer.sink, RECORD_END, .end = {.time_ns = CHUNKS * SECOND});
        lens_writer_flush(&writer);
        file.chunk_ends[i] = (size_t)ftell(stream);
    }
    fclose(stream);
    return file;
}

static uint64_t read_capture(const struct file *file, size_t size, struct capture *capture)
{
    struct error err;
    capture_init(capture);
    assert_true(lens_read((const uint8_t *)file->data, size, false, &capture->tables,
                          &capture->sink, &capture->damage, &err));
    capture_finish(capture);
    return capture->threads ? capture->threads[0].sample_count : 0;
}

TEST(records_survive_a_round_trip)
{
    struct file file = write_capture();
    AUTO(capture_deinit) struct capture capture;
    assert_int_equal(read_capture(&file, file.size, &capture), 300);
    const struct capture_thread *thread = capture_thread(&capture, 7, 8);
    assert_string_equal(tables_string(&capture.tables, thread->info.name), "a?");
    assert_int_equal(thread->cpu_ns, 15);
    struct stack_node leaf = tables_stack(&capture.tables, thread->samples[2].stack);
    assert_string_equal(tables_frame_name(&capture.tables, leaf.frame), "Shop.Cart.Add");
    assert_int_equal(tables_frame(&capture.tables, leaf.frame).line, 12);
    struct stack_node root = tables_stack(&capture.tables, leaf.caller);
    assert_string_equal(tables_frame_name(&capture.tables, root.frame), "clone");
    assert_int_equal(root.caller, 0);
    assert_int_equal(arrlenu(capture.findings), 1);
    assert_int_equal(capture.findings[0].duration_ns, 2 * SECOND);
    assert_int_equal(capture.findings[0].threads[0], 8);
    assert_false(capture.damage.cut || capture.damage.parts_skipped);
    free(file.data);
}

TEST(a_cut_anywhere_keeps_every_whole_chunk)
{
    struct file file = write_capture();
    for (size_t size = LENS_HEADER_SIZE; size < file.size; size++) {
        AUTO(capture_deinit) struct capture capture;
        uint64_t whole = (size >= file.chunk_ends[0]) + (size >= file.chunk_ends[1]);
        assert_int_equal(read_capture(&file, size, &capture), 100 * whole);
        assert_true(capture.damage.cut);
    }
    free(file.data);
}

TEST(a_damaged_byte_costs_only_its_chunk)
{
    struct file file = write_capture();
    for (size_t at = LENS_HEADER_SIZE; at < file.size; at++) {
        AUTO(capture_deinit) struct capture capture;
        file.data[at] ^= 0x40;
        assert_int_equal(read_capture(&file, file.size, &capture), 200);
        assert_int_equal(capture.damage.parts_skipped, 1);
        file.data[at] ^= 0x40;
    }
    free(file.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_survive_a_round_trip),
        cmocka_unit_test(a_cut_anywhere_keeps_every_whole_chunk),
        cmocka_unit_test(a_damaged_byte_costs_only_its_chunk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
