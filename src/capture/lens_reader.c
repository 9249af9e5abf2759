#include "capture/lens_reader.h"

#include <libdeflate.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "capture/lens_format.h"
#include "capture/origin.h"
#include "os/host.h"
#include "os/pages.h"

enum { GIVE_BACK_STEP = 4 << 20, MEMORY_CHECK_STEP = 1 << 20 };

struct reader {
    struct tables *tables;
    struct sink *sink;
    uint32_t *strings, *frames, *stacks; /* from this chunk's ids to the tables' */
    uint32_t *list;
    uint8_t *text, *unpacked;
    struct libdeflate_decompressor *inflater;
    struct origin origin;
    bool has_origin, ended;
    bool watches_memory, lacks_memory;
    size_t unchecked; /* bytes read since memory was last looked at */
};

static void reader_deinit(struct reader *reader)
{
    arrfree(reader->strings);
    arrfree(reader->frames);
    arrfree(reader->stacks);
    arrfree(reader->list);
    arrfree(reader->text);
    free(reader->unpacked);
    libdeflate_free_decompressor(reader->inflater);
}

static uint32_t resolve(const uint32_t *ids, uint64_t chunk_id, struct cursor *in)
{
    if (chunk_id < arrlenu(ids))
        return ids[chunk_id];
    in->failed = true;
    return 0;
}

/* Fields that an older writer left out stay zero; those that a newer one added are ignored. */
static void read_fields(struct reader *reader, struct cursor *in, const struct field *fields,
                        void *object)
{
    for (const struct field *field = fields; field->kind != FIELD_END && cursor_left(in); field++) {
        void *value = (char *)object + field->offset;
        uint64_t number = 0;
        if (field->kind == FIELD_DOUBLE)
            number = cursor_u64(in);
        else if (field->kind != FIELD_TEXT)
            number = cursor_uleb(in);
        switch (field->kind) {
        case FIELD_U32:
            *(uint32_t *)value = (uint32_t)number;
            break;
        case FIELD_U64:
        case FIELD_DOUBLE:
            memcpy(value, &number, sizeof number);
            break;
        case FIELD_STRING:
            *(uint32_t *)value = resolve(reader->strings, number, in);
            break;
        case FIELD_TEXT:
            *(const char **)value = cursor_string(in);
            break;
        case FIELD_FRAME:
            *(uint32_t *)value = resolve(reader->frames, number, in);
            break;
        case FIELD_STACK:
            *(uint32_t *)value = resolve(reader->stacks, number, in);
            break;
        case FIELD_U32_LIST:
            ARRAY_CLEAR(reader->list);
            for (uint64_t i = 0; i < number && !in->failed; i++)
                arrput(reader->list, (uint32_t)cursor_uleb(in));
            *(uint32_t **)value = reader->list;
            break;
        case FIELD_END:
            break;
        }
    }
}

static void read_record(struct reader *reader, uint64_t type, struct cursor *body)
{
    if (type == LENS_ORIGIN) {
        reader->origin.time_ns = cursor_uleb(body);
        reader->origin.utc_ns = cursor_uleb(body);
        reader->origin.interval_ns = cursor_uleb(body);
        reader->has_origin = !body->failed;
    } else if (type == LENS_STRING) {
        ARRAY_CLEAR(reader->text);
        bytes_append(&reader->text, body->data, body->size);
        arrput(reader->text, 0);
        arrput(reader->strings, tables_add_string(reader->tables, (char *)reader->text));
    } else if (type == LENS_FRAME) {
        struct frame frame = {0};
        read_fields(reader, body, lens_frame_fields, &frame);
        arrput(reader->frames, tables_add_frame(reader->tables, &frame));
    } else if (type == LENS_STACK) {
        uint64_t back = cursor_uleb(body);
        uint32_t caller = resolve(reader->stacks, arrlenu(reader->stacks) - back, body);
        uint32_t frame = resolve(reader->frames, cursor_uleb(body), body);
        arrput(reader->stacks, tables_add_stack(reader->tables, caller, frame));
    } else if (lens_record_fields(type)) {
        struct record record;
        memset(&record, 0, sizeof record);
        record.type = (enum record_type)type;
        read_fields(reader, body, lens_record_fields(type), &record);
        if (body->failed)
            return;
        reader->ended |= type == RECORD_END;
        if (!reader->has_origin || origin_apply(&reader->origin, &record))
            reader->sink->put(reader->sink, &record);
    }
}

static bool read_records(struct reader *reader, struct cursor in)
{
    uint32_t **ids[] = {&reader->strings, &reader->frames, &reader->stacks};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        ARRAY_CLEAR(*ids[i]);
        arrput(*ids[i], 0);
    }
    while (cursor_left(&in)) {
        uint64_t type = cursor_uleb(&in);
        struct cursor body = cursor_take(&in, cursor_uleb(&in));
        if (!body.failed)
            read_record(reader, type, &body);
        reader->unchecked += 2 + body.size;
        if (reader->watches_memory && reader->unchecked >= MEMORY_CHECK_STEP) {
            reader->unchecked = 0;
            reader->lacks_memory = host_memory_is_short();
        }
        if (body.failed || reader->lacks_memory)
            return false;
    }
    return true;
}

enum chunk_result { CHUNK_READ, CHUNK_CUT, CHUNK_BAD_HEADER, CHUNK_BAD_BODY };

static enum chunk_result read_chunk(struct reader *reader, struct cursor *in)
{
    struct cursor header = cursor_take(in, LENS_CHUNK_HEADER_SIZE);
    const uint8_t *magic = cursor_bytes(&header, LENS_CHUNK_MAGIC_SIZE);
    uint32_t packed_size = cursor_u32(&header), size = cursor_u32(&header);
    uint32_t checksum = cursor_u32(&header), header_checksum = cursor_u32(&header);
    if (!magic)
        return CHUNK_CUT;
    if (memcmp(magic, LENS_CHUNK_MAGIC, LENS_CHUNK_MAGIC_SIZE) != 0 ||
        header_checksum != libdeflate_crc32(0, header.data, LENS_CHUNK_HEADER_SIZE - 4) ||
        MAX(packed_size, size) > LENS_CHUNK_LIMIT)
        return CHUNK_BAD_HEADER;
    const uint8_t *packed = cursor_bytes(in, packed_size);
    if (!packed)
        return CHUNK_CUT;
    reader->unpacked = xrealloc(reader->unpacked, size);
    if (!reader->inflater && !(reader->inflater = libdeflate_alloc_decompressor()))
        out_of_memory();
    size_t unpacked_size;
    bool whole = checksum == libdeflate_crc32(0, packed, packed_size) &&
                 libdeflate_zlib_decompress(reader->inflater, packed, packed_size, reader->unpacked,
                                            size, &unpacked_size) == LIBDEFLATE_SUCCESS &&
                 read_records(reader, cursor_over(reader->unpacked, unpacked_size));
    return whole ? CHUNK_READ : CHUNK_BAD_BODY;
}

bool lens_read_chunk(const uint8_t *data, size_t size, struct tables *tables, struct sink *sink)
{
    AUTO(reader_deinit) struct reader reader = {.tables = tables, .sink = sink};
    struct cursor in = cursor_over(data, size);
    return read_chunk(&reader, &in) == CHUNK_READ;
}

bool lens_recognise(const uint8_t *data, size_t size)
{
    return size && memcmp(data, LENS_MAGIC, MIN(size, LENS_MAGIC_SIZE)) == 0;
}

bool lens_read(const uint8_t *data, size_t size, bool mapped, struct tables *tables,
               struct sink *sink, struct damage *damage, struct error *err)
{
    struct cursor in = cursor_over(data, size);
    cursor_seek(&in, LENS_MAGIC_SIZE);
    uint32_t version = cursor_u32(&in);
    if (!lens_recognise(data, size))
        return error_set(err, "it is not a clrlens capture");
    if (in.failed)
        return error_set(err, "it is cut short inside its header, and holds no samples");
    if (version > LENS_VERSION)
        return error_set(err,
                         "it has format version %u, newer than the %d that this release "
                         "reads; open it with a newer clrlens",
                         version, LENS_VERSION);

    AUTO(reader_deinit)
    struct reader reader = {.tables = tables, .sink = sink, .watches_memory = mapped};
    *damage = (struct damage){0};
    bool searching = false;
    size_t given_back = 0;
    while (cursor_left(&in)) {
        size_t start = in.offset;
        for (; mapped && given_back + GIVE_BACK_STEP <= start; given_back += GIVE_BACK_STEP)
            pages_evict(data + given_back, GIVE_BACK_STEP);
        enum chunk_result result = read_chunk(&reader, &in);
        if (reader.lacks_memory)
            return error_set(
                err,
                "it needs over half of the memory that this machine or container has free, and "
                "a service here may need that; open it on a larger machine");
        damage->parts_skipped +=
            result == CHUNK_BAD_BODY || (result == CHUNK_BAD_HEADER && !searching);
        searching = result == CHUNK_BAD_HEADER;
        if (searching) {
            const uint8_t *next =
                memmem(data + start + 1, size - start - 1, LENS_CHUNK_MAGIC, LENS_CHUNK_MAGIC_SIZE);
            cursor_seek(&in, next ? (size_t)(next - data) : size);
        }
    }
    damage->cut = !reader.ended;
    return true;
}
