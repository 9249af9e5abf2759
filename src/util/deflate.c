#include "util/deflate.h"

#include <libdeflate.h>

#include "base/alloc.h"

uint8_t *deflate_pack(enum deflate_format format, int level, const uint8_t *bytes)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    if (!compressor)
        out_of_memory();
    size_t room = libdeflate_gzip_compress_bound(compressor, arrlenu(bytes));
    uint8_t *packed = NULL;
    arrsetlen(packed, room);
    size_t size = (format == DEFLATE_GZIP   ? libdeflate_gzip_compress
                   : format == DEFLATE_ZLIB ? libdeflate_zlib_compress
                                            : libdeflate_deflate_compress)(
        compressor, bytes, arrlenu(bytes), packed, room);
    arrsetlen(packed, size);
    libdeflate_free_compressor(compressor);
    return packed;
}

bool deflate_unpack(enum deflate_format format, const void *packed, size_t packed_size, void *into,
                    size_t size)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        out_of_memory();
    enum libdeflate_result result = (format == DEFLATE_GZIP   ? libdeflate_gzip_decompress
                                     : format == DEFLATE_ZLIB ? libdeflate_zlib_decompress
                                                              : libdeflate_deflate_decompress)(
        decompressor, packed, packed_size, into, size, NULL);
    libdeflate_free_decompressor(decompressor);
    return result == LIBDEFLATE_SUCCESS;
}
