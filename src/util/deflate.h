/* Whole buffers in the formats of RFC 1950 to 1952. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum deflate_format { DEFLATE_RAW, DEFLATE_ZLIB, DEFLATE_GZIP };

/* Packs one growing array into a new one. `level` is from 1, the fastest, to 12. */
uint8_t *deflate_pack(enum deflate_format format, int level, const uint8_t *bytes);

/* False unless it gives exactly `size` bytes. */
bool deflate_unpack(enum deflate_format format, const void *packed, size_t packed_size, void *into,
                    size_t size);
