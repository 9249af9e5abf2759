#include "base/utf16.h"

#include "base/alloc.h"
#include "base/text.h"

struct cursor cursor_utf16(struct cursor *in)
{
    struct cursor ahead = *in;
    size_t size = 0;
    while (cursor_u16(&ahead))
        size += 2;
    struct cursor units = cursor_take(in, size);
    cursor_u16(in);
    return in->failed ? (struct cursor){.failed = true} : units;
}

char *cursor_utf16_text(struct cursor *in)
{
    struct cursor units = cursor_utf16(in);
    return text_from_utf16(units.data, units.size / 2);
}

void bytes_append_utf16(uint8_t **bytes, const char *text)
{
    while (*text) {
        uint32_t point;
        size_t length = decode_utf8(text, &point);
        text += MAX(length, 1);
        if (!length)
            point = '?';
        if (point >= 0x10000) {
            bytes_append_uint(bytes, 0xd800 + ((point - 0x10000) >> 10), 2);
            point = 0xdc00 + (point & 0x3ff);
        }
        bytes_append_uint(bytes, point, 2);
    }
    bytes_append_uint(bytes, 0, 2);
}
