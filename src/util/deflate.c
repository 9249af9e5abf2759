#include "util/deflate.h"

#include <libdeflate.h>

#include "base/alloc.h"

static const struct {
    typeof(libdeflate_gzip_compress) *pack;
    typeof(libdeflate_gzip_decompress) *unpack;
} CODECS[] = {
    [DEFLATE_RAW] = {libdeflate_deflate_compress, libdeflate_deflate_decompress},
    [DEFLATE_ZLIB] = {libdeflate_zlib_compress, libdeflate_zlib_decompress},
    [DEFLATE_GZIP] = {libdeflate_gzip_compress, libdeflate_gzip_decompress},
};

uint8_t *deflate_pack(enum deflate_format format, int level, const uint8_t *bytes)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    if (!compressor)
        out_of_memory();
    size_t room = libdeflate_gzip_compress_bound(compressor, arrlenu(bytes));
    uint8_t *packed = NULL;
    arrsetlen(packed, room);
    size_t size = CODECS[format].pack(compressor, bytes, arrlenu(bytes), packed, room);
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
    enum libdeflate_result result =
        CODECS[format].unpack(decompressor, packed, packed_size, into, size, NULL);
    libdeflate_free_decompressor(decompressor);
    return result == LIBDEFLATE_SUCCESS;
}
