/* All foreign bytes pass through a cursor. One that overruns stays failed and yields zeros, so
 * check `failed` once per record, before using any value. Integers are little-endian. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *data;
    size_t size, offset;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){.data = data, .size = size};
}

static inline size_t cursor_left(const struct cursor *in)
{
    return in->failed ? 0 : in->size - in->offset;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *in, size_t size)
{
    if (in->failed || size > in->size - in->offset) {
        in->failed = true;
        return NULL;
    }
    const uint8_t *bytes = in->data ? in->data + in->offset : NULL;
    in->offset += size;
    return bytes;
}

/* A cursor over the next `size` bytes. */
static inline struct cursor cursor_take(struct cursor *in, size_t size)
{
    const uint8_t *bytes = cursor_bytes(in, size);
    return (struct cursor){.data = bytes, .size = bytes ? size : 0, .failed = in->failed};
}

static inline void cursor_seek(struct cursor *in, size_t offset)
{
    if (offset > in->size)
        in->failed = true;
    else
        in->offset = offset;
}

/* An integer of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *in, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_bytes(in, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

/* The same at an offset, without moving the caller's cursor; 0 past the end. */
static inline uint64_t cursor_uint_at(struct cursor in, size_t offset, size_t size)
{
    cursor_seek(&in, offset);
    return cursor_uint(&in, size);
}

static inline uint8_t cursor_u8(struct cursor *in)
{
    return (uint8_t)cursor_uint(in, 1);
}

static inline uint16_t cursor_u16(struct cursor *in)
{
    return (uint16_t)cursor_uint(in, 2);
}

static inline uint32_t cursor_u32(struct cursor *in)
{
    return (uint32_t)cursor_uint(in, 4);
}

static inline uint64_t cursor_u64(struct cursor *in)
{
    return cursor_uint(in, 8);
}

uint64_t cursor_leb(struct cursor *in, bool is_signed);

static inline uint64_t cursor_uleb(struct cursor *in)
{
    /* Nearly all are one or two bytes, in no order that a branch predictor could learn. */
    if (cursor_left(in) >= 2) {
        unsigned low = in->data[in->offset], more = low >> 7, high = in->data[in->offset + more];
        if (high < 0x80) {
            in->offset += 1 + more;
            return (low & 0x7f) | (high * more) << 7;
        }
    }
    return cursor_leb(in, false);
}

static inline int64_t cursor_sleb(struct cursor *in)
{
    return (int64_t)cursor_leb(in, true);
}

/* A NUL-terminated string inside the cursor's bytes; "" if it has no end. */
const char *cursor_string(struct cursor *in);

/* The writing side: these append to a growing array. */
void bytes_append(uint8_t **bytes, const void *data, size_t size);
void bytes_append_uint(uint8_t **bytes, uint64_t value, size_t size);
void bytes_append_uleb(uint8_t **bytes, uint64_t value);
