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
    struct frame leaf = {
        .name = tables_add_string(&tables, "Shop.Cart.Add"), .line = 12, .library = 1};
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
    assert_int_equal(tables_frame(&capture.tables, leaf.frame).library, 1);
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

/* Of every size, and often at the edge of one. */
static uint64_t any_number(void)
{
    uint64_t bits = random() % 4
                        ? (uint64_t)random() << 33 ^ (uint64_t)random() << 2 ^ (uint64_t)random()
                        : UINT64_MAX;
    return bits >> random() % 64;
}

static char *any_text(void)
{
    return xasprintf("%*ld", (int)(any_number() % 20000), random() % 50);
}

static uint32_t any_id(struct tables *tables, enum field_kind kind)
{
    AUTO(heap_release) char *text = any_text();
    uint32_t id = tables_add_string(tables, text);
    if (kind != FIELD_STRING)
        id = tables_add_frame(
            tables, &(struct frame){.name = id, .file = id / 2, .line = (uint32_t)any_number()});
    return kind == FIELD_STACK
               ? tables_add_stack(tables, (uint32_t)random() % tables->stacks.count, id)
               : id;
}

/* The reader shares the writer's tables, so equal ids mean equal contents. */
struct comparison {
    struct sink sink;
    struct record *records;
    size_t seen;
};

static struct record any_record(struct tables *tables)
{
    struct record record;
    memset(&record, 0, sizeof record);
    record.type = RECORD_CAPTURE + random() % (RECORD_TYPE_LIMIT - RECORD_CAPTURE);
    for (const struct field *field = lens_record_fields(record.type); field->kind; field++) {
        void *value = (char *)&record + field->offset;
        if (field->kind == FIELD_U64 || field->kind == FIELD_DOUBLE)
            memcpy(value, &(uint64_t){any_number()}, sizeof(uint64_t));
        else if (field->kind == FIELD_TEXT)
            *(char **)value = any_text();
        else if (field->kind != FIELD_U32_LIST)
            *(uint32_t *)value =
                field->kind == FIELD_U32 ? (uint32_t)any_number() : any_id(tables, field->kind);
        for (long left = field->kind == FIELD_U32_LIST ? 1 + random() % 200 : 0; left; left--)
            arrput(*(uint32_t **)value, (uint32_t)any_number());
    }
    return record;
}

static void compare(struct sink *sink, const struct record *read)
{
    struct comparison *comparison = (struct comparison *)sink;
    struct record *written = &comparison->records[comparison->seen++];
    assert_int_equal(read->type, written->type);
    for (const struct field *field = lens_record_fields(read->type); field->kind; field++) {
        void *given = (char *)written + field->offset, *found = (char *)read + field->offset;
        if (field->kind == FIELD_TEXT) {
            assert_string_equal(*(char **)found, *(char **)given);
            heap_release(given);
        } else if (field->kind == FIELD_U32_LIST) {
            assert_int_equal(arrlenu(*(uint32_t **)found), arrlenu(*(uint32_t **)given));
            assert_memory_equal(*(uint32_t **)found, *(uint32_t **)given,
                                4 * arrlenu(*(uint32_t **)given));
            array_release(given);
        } else {
            assert_memory_equal(found, given,
                                field->kind == FIELD_U64 || field->kind == FIELD_DOUBLE ? 8 : 4);
        }
    }
}

TEST(any_records_in_any_chunks_survive_a_round_trip)
{
    srandom(1);
    struct file file = {0};
    FILE *stream = open_memstream(&file.data, &file.size);
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables);
    AUTO(lens_writer_deinit) struct lens_writer writer;
    lens_writer_init(&writer, &tables, stream);
    struct comparison comparison = {.sink = {compare}};
    for (int left = 3000; left--;) {
        arrput(comparison.records, any_record(&tables));
        writer.sink.put(&writer.sink, &arrlast(comparison.records));
        if (!left || random() % 100 == 0)
            lens_writer_flush(&writer);
    }
    fclose(stream);
    struct damage damage;
    struct error err;
    assert_true(lens_read((uint8_t *)file.data, file.size, false, &tables, &comparison.sink,
                          &damage, &err));
    assert_int_equal(comparison.seen, arrlenu(comparison.records));
    arrfree(comparison.records);
    free(file.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_survive_a_round_trip),
        cmocka_unit_test(any_records_in_any_chunks_survive_a_round_trip),
        cmocka_unit_test(a_cut_anywhere_keeps_every_whole_chunk),
        cmocka_unit_test(a_damaged_byte_costs_only_its_chunk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
