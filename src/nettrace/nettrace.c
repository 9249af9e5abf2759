/* Cuts a stream into blocks. nettrace_format.h gives the layout. */
#include "nettrace/nettrace.h"

#include "base/alloc.h"

enum {
    MAGIC_SIZE = sizeof NETTRACE_MAGIC - 1,
    SERIALIZER_SIZE = sizeof NETTRACE_SERIALIZER - 1,
    OLDEST_VERSION = 4,
    NEWEST_VERSION = 6,
    TRACE_OBJECT_SIZE = 48,
    LONGEST_OBJECT_NAME = 64,
    LARGEST_BLOCK = 16 << 20,
};

enum { OBJECT_START_SIZE = 3 };

enum step { STEP_DONE, STEP_NEEDS_MORE, STEP_DAMAGED, STEP_REFUSED };

static const uint8_t *object_start(const struct nettrace *trace)
{
    static const uint8_t usual[] = {TAG_BEGIN, TAG_BEGIN, TAG_NULL};
    static const uint8_t old[] = {TAG_BEGIN_VERSION_3, TAG_BEGIN_VERSION_3, TAG_NULL};
    return trace->expects_version_3 ? old : usual;
}

bool nettrace_recognise(const uint8_t *data, size_t size)
{
    return size && memcmp(data, NETTRACE_MAGIC, MIN(size, MAGIC_SIZE)) == 0;
}

void nettrace_init(struct nettrace *trace, struct nettrace_listener *listener)
{
    *trace = (struct nettrace){0};
    nettrace_blocks_init(&trace->blocks, listener);
}

void nettrace_expect_version_3(struct nettrace *trace)
{
    trace->expects_version_3 = true;
}

void nettrace_deinit(struct nettrace *trace)
{
    nettrace_blocks_deinit(&trace->blocks);
    arrfree(trace->pending);
}

static enum step refuse_version(uint32_t version, struct error *err)
{
    error_set(err, "it is nettrace version %u, and this release reads versions %d to %d%s", version,
              OLDEST_VERSION, NEWEST_VERSION,
              version > NEWEST_VERSION ? "; open it with a newer clrlens" : "");
    return STEP_REFUSED;
}

static enum step read_version_3_header(struct nettrace *trace, struct cursor *in)
{
    uint32_t size = cursor_u32(in);
    const uint8_t *serializer = cursor_bytes(in, SERIALIZER_SIZE);
    if (in->failed)
        return STEP_NEEDS_MORE;
    if (size != SERIALIZER_SIZE || memcmp(serializer, NETTRACE_SERIALIZER, SERIALIZER_SIZE) != 0)
        return STEP_DAMAGED;
    trace->blocks.stream_version = 3;
    return STEP_DONE;
}

static enum step read_header(struct nettrace *trace, struct cursor *in, struct error *err)
{
    if (trace->expects_version_3)
        return read_version_3_header(trace, in);
    const uint8_t *magic = cursor_bytes(in, MAGIC_SIZE);
    uint32_t serializer_size = cursor_u32(in);
    struct cursor rest = cursor_take(in, serializer_size == SERIALIZER_SIZE ? SERIALIZER_SIZE : 8);
    if (in->failed)
        return STEP_NEEDS_MORE;
    if (!nettrace_recognise(magic, MAGIC_SIZE))
        return STEP_DAMAGED;
    if (serializer_size) {
        trace->blocks.stream_version = OLDEST_VERSION;
        bool known = serializer_size == SERIALIZER_SIZE &&
                     memcmp(rest.data, NETTRACE_SERIALIZER, SERIALIZER_SIZE) == 0;
        return known ? STEP_DONE : STEP_DAMAGED;
    }
    trace->blocks.stream_version = cursor_u32(&rest);
    if (trace->blocks.stream_version > NEWEST_VERSION)
        return refuse_version(trace->blocks.stream_version, err);
    return trace->blocks.stream_version == NEWEST_VERSION ? STEP_DONE : STEP_DAMAGED;
}

static enum step deliver(struct nettrace *trace, enum block_kind kind, struct cursor block)
{
    if (!trace->blocks.info.version)
        return kind == BLOCK_TRACE && nettrace_blocks_read(&trace->blocks, kind, block)
                   ? STEP_DONE
                   : STEP_DAMAGED;
    if (kind == BLOCK_TRACE || !nettrace_blocks_read(&trace->blocks, kind, block))
        trace->blocks_skipped++;
    return STEP_DONE;
}

static enum block_kind object_kind(struct cursor name)
{
    for (enum block_kind kind = BLOCK_TRACE; kind <= BLOCK_STACKS; kind++) {
        const char *known = nettrace_object_name(kind);
        if (name.size == strlen(known) && memcmp(name.data, known, name.size) == 0)
            return kind;
    }
    return BLOCK_UNKNOWN;
}

/* Versions 3 to 5. The cursor starts at trace->offset in the stream. */
static enum step read_object(struct nettrace *trace, struct cursor *in, struct error *err)
{
    if (in->data[0] == TAG_NULL && in->size == 1 && trace->blocks.info.version &&
        !trace->searching) {
        trace->ended = true;
        cursor_u8(in);
        return STEP_DONE;
    }
    const uint8_t *start = cursor_bytes(in, OBJECT_START_SIZE);
    uint32_t version = cursor_u32(in), oldest_reader = cursor_u32(in), name_size = cursor_u32(in);
    if (in->failed)
        return STEP_NEEDS_MORE;
    if (memcmp(start, object_start(trace), OBJECT_START_SIZE) != 0 ||
        name_size > LONGEST_OBJECT_NAME)
        return STEP_DAMAGED;
    enum block_kind kind = object_kind(cursor_take(in, name_size));
    uint8_t name_end = cursor_u8(in);
    uint32_t size = kind == BLOCK_TRACE ? TRACE_OBJECT_SIZE : cursor_u32(in);
    if (in->failed)
        return STEP_NEEDS_MORE;
    if (name_end != TAG_END || size > LARGEST_BLOCK)
        return STEP_DAMAGED;
    if (kind != BLOCK_TRACE)
        cursor_bytes(in, -(trace->offset + in->offset) % 4);
    else if (!trace->blocks.info.version &&
             (version < trace->blocks.stream_version || oldest_reader >= NEWEST_VERSION))
        return refuse_version(version, err);
    struct cursor block = cursor_take(in, size);
    uint8_t end = cursor_u8(in);
    if (in->failed)
        return STEP_NEEDS_MORE;
    if (end != TAG_END)
        return STEP_DAMAGED;
    trace->blocks_skipped += kind == BLOCK_UNKNOWN;
    return deliver(trace, kind, block);
}

/* Version 6, whose blocks have no mark by which to find one after damage. */
static enum step read_sized_block(struct nettrace *trace, struct cursor *in)
{
    uint32_t header = cursor_u32(in);
    struct cursor block = cursor_take(in, header & 0xffffff);
    if (in->failed)
        return STEP_NEEDS_MORE;
    trace->ended = header >> 24 == BLOCK_END;
    return deliver(trace, header >> 24, block);
}

static enum step read_next(struct nettrace *trace, struct cursor *in, struct error *err)
{
    if (!trace->blocks.stream_version)
        return read_header(trace, in, err);
    if (trace->blocks.stream_version == NEWEST_VERSION)
        return read_sized_block(trace, in);
    return read_object(trace, in, err);
}

/* Returns how many bytes to pass over. */
static size_t skip_damage(struct nettrace *trace, const uint8_t *data, size_t size)
{
    trace->blocks_skipped += !trace->searching;
    /* A sequence point may be among what is skipped, and then stack ids mean something new. */
    nettrace_blocks_forget_stacks(&trace->blocks);
    const uint8_t *next = memmem(data + 1, size - 1, object_start(trace), OBJECT_START_SIZE);
    return next ? (size_t)(next - data) : size - (OBJECT_START_SIZE - 1);
}

/* Reads the whole blocks at the front of `rest`, and leaves it after them. */
static bool read_blocks(struct nettrace *trace, struct cursor *rest, struct error *err)
{
    while (cursor_left(rest) && !trace->ended) {
        struct cursor in = cursor_over(rest->data + rest->offset, cursor_left(rest));
        enum step step = read_next(trace, &in, err);
        if (step == STEP_NEEDS_MORE)
            break;
        if (step == STEP_REFUSED)
            return false;
        if (step == STEP_DAMAGED && !trace->blocks.info.version)
            return error_set(err, "its nettrace header is damaged");
        size_t used = step == STEP_DONE ? in.offset : skip_damage(trace, in.data, in.size);
        trace->searching = step == STEP_DAMAGED;
        trace->offset += used;
        cursor_bytes(rest, used);
    }
    return true;
}

bool nettrace_feed(struct nettrace *trace, const uint8_t *data, size_t size, struct error *err)
{
    bool joined = arrlenu(trace->pending) > 0;
    if (joined)
        bytes_append(&trace->pending, data, size);
    struct cursor rest =
        joined ? cursor_over(trace->pending, arrlenu(trace->pending)) : cursor_over(data, size);
    if (!read_blocks(trace, &rest, err))
        return false;
    if (trace->ended)
        ARRAY_CLEAR(trace->pending);
    else if (!joined)
        bytes_append(&trace->pending, data + rest.offset, cursor_left(&rest));
    else if (rest.offset)
        arrdeln(trace->pending, 0, rest.offset);
    return true;
}
