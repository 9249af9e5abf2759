#include "base/cursor.h"

#include "base/alloc.h"

uint64_t cursor_leb(struct cursor *in, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return in->failed ? 0 : value;
    }
    in->failed = true;
    return 0;
}

const char *cursor_string(struct cursor *in)
{
    size_t left = cursor_left(in);
    size_t length = left ? strnlen((const char *)in->data + in->offset, left) : 0;
    const uint8_t *text = cursor_bytes(in, length + 1);
    return text ? (const char *)text : "";
}

void bytes_append(uint8_t **bytes, const void *data, size_t size)
{
    if (size)
        memcpy(arraddnptr(*bytes, size), data, size);
}

void bytes_append_uint(uint8_t **bytes, uint64_t value, size_t size)
{
    bytes_append(bytes, &value, size);
}

void bytes_append_uleb(uint8_t **bytes, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        arrput(*bytes, (uint8_t)(value | 0x80));
    arrput(*bytes, (uint8_t)value);
}
