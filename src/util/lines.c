/* A stream is UTF-8 unless it begins with a byte order mark of UTF-16; nothing else is guessed. A
 * static executable has no iconv module for UTF-16, so units are put in little-endian order as they
 * arrive, and each whole line is converted by text_from_utf16. */
#include "util/lines.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void lines_recognise(struct lines *lines, const uint8_t *start, size_t size)
{
    if (size < 2)
        return;
    if (memcmp(start, "\xff\xfe", 2) == 0)
        lines->encoding = ENCODING_UTF16_LE;
    else if (memcmp(start, "\xfe\xff", 2) == 0)
        lines->encoding = ENCODING_UTF16_BE;
    else
        lines->encoding = ENCODING_UTF8;
}

static void send_line(struct lines *lines, struct line_sink *sink)
{
    size_t size = arrlenu(lines->partial);
    arrput(lines->partial, 0);
    AUTO(heap_release)
    char *converted =
        lines->encoding >= ENCODING_UTF16_LE ? text_from_utf16(lines->partial, size / 2) : NULL;
    char *line = converted ? converted : (char *)lines->partial;
    if (text_starts_with(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    for (size_t length = strlen(line); length && line[length - 1] == '\r';)
        line[--length] = 0;
    sink->put(sink, line);
    ARRAY_CLEAR(lines->partial);
}

void lines_feed(struct lines *lines, const uint8_t *data, size_t size, struct line_sink *sink)
{
    for (size_t i = 0; i < size; i++) {
        arrput(lines->partial, data[i]);
        size_t used = arrlenu(lines->partial);
        if (lines->encoding == ENCODING_UNKNOWN && lines->partial[0] < 0xfe)
            lines->encoding = ENCODING_UTF8;
        if (lines->encoding == ENCODING_UNKNOWN)
            lines_recognise(lines, lines->partial, used);
        size_t width = lines->encoding >= ENCODING_UTF16_LE ? 2 : 1;
        if (used & (width - 1))
            continue;
        uint8_t *unit = lines->partial + used - width;
        if (lines->encoding == ENCODING_UTF16_BE) {
            unit[1] = unit[0];
            unit[0] = data[i];
        }
        unsigned code = width == 1 ? unit[0] : unit[0] | (unsigned)unit[1] << 8;
        if (code == 0 || code == '\n')
            arrsetlen(lines->partial, used - width);
        if (code == '\n' || used >= LONGEST_LINE)
            send_line(lines, sink);
    }
}

void lines_deinit(struct lines *lines)
{
    arrfree(lines->partial);
    *lines = (struct lines){0};
}
