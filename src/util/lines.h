/* Cuts a stream of bytes into lines of UTF-8, whatever its line ends and byte order mark. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct line_sink {
    void (*put)(struct line_sink *self, const char *line);
};

enum line_encoding { ENCODING_UNKNOWN, ENCODING_UTF8, ENCODING_UTF16_LE, ENCODING_UTF16_BE };

/* Zero it at the start of a stream. */
struct lines {
    enum line_encoding encoding;
    uint8_t *partial;
};

/* A longer line is cut into several. */
enum { LONGEST_LINE = 64 << 10 };

/* For a stream that is joined later: takes the encoding from its first bytes. */
void lines_recognise(struct lines *lines, const uint8_t *start, size_t size);

/* A line is sent once it has ended. NULs are left out. */
void lines_feed(struct lines *lines, const uint8_t *data, size_t size, struct line_sink *sink);

/* Leaves it zeroed. */
void lines_deinit(struct lines *lines);
