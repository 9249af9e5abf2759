/* The runtime's writable database (CMiniMdRW) holds a row count, a definition and a pool for each
 * table, and a pool for each heap. A pool is a list of segments: {data, next, capacity, used}.
 * The offsets are the same from .NET 8 to 11, and are trusted only if every
 * table's row size comes out as ECMA-335 says. */
#include "clr/emitted_metadata.h"

#include "base/alloc.h"

enum {
    IMPORTER_DATABASE = 16,
    DATABASE_HEAP_SIZES = 14,
    DATABASE_COUNTS = 32,
    DATABASE_DEFINITIONS = 224,
    DEFINITION_SIZE = 16,
    DEFINITION_ROW_SIZE = 10,
    DATABASE_TABLE_POOLS = 1376,
    TABLE_POOL_SIZE = 80,
    DATABASE_STRINGS = 5336,
    DATABASE_BLOBS = 5464,
    SEGMENT_NEXT = 8,
    SEGMENT_USED = 20,

    TABLES = TABLE_GENERIC_PARAM_CONSTRAINT + 1,
    MOST_SEGMENTS = 4096,
};

/* The view's addresses are a pool's offset in the database, then 32 bits of position in it. */
static uint64_t pool_address(uint64_t offset)
{
    return offset << 32;
}

/* No row, string or blob straddles two segments. */
static size_t read_pool(struct memory *self, uint64_t address, void *into, size_t size)
{
    const struct emitted_memory *view = (const struct emitted_memory *)self;
    uint64_t segment = view->database + (address >> 32);
    uint32_t position = (uint32_t)address;
    for (int seen = 0; segment && seen < MOST_SEGMENTS; seen++) {
        uint32_t used = memory_u32(view->source, segment + SEGMENT_USED);
        if (position < used)
            return view->source->read(view->source, memory_u64(view->source, segment) + position,
                                      into, MIN(size, used - position));
        position -= used;
        segment = memory_u64(view->source, segment + SEGMENT_NEXT);
    }
    return 0;
}

static bool row_sizes_agree(const struct metadata *metadata, const struct emitted_memory *view)
{
    for (unsigned table = 0; table < TABLES; table++) {
        uint64_t definition = view->database + DATABASE_DEFINITIONS + table * DEFINITION_SIZE;
        if (memory_u16(view->source, definition + DEFINITION_ROW_SIZE) !=
            metadata->tables[table].starts[METADATA_MAX_COLUMNS])
            return false;
    }
    return true;
}

bool emitted_metadata_open(struct metadata *metadata, struct emitted_memory *view,
                           struct memory *source, uint64_t importer)
{
    *view = (struct emitted_memory){
        {read_pool}, source, memory_u64(source, importer + IMPORTER_DATABASE)};
    *metadata = (struct metadata){
        .memory = &view->memory,
        .strings = {pool_address(DATABASE_STRINGS), UINT32_MAX},
        .blobs = {pool_address(DATABASE_BLOBS), UINT32_MAX},
    };
    for (unsigned table = 0; table < TABLES; table++) {
        struct metadata_rows *rows = &metadata->tables[table];
        rows->count = memory_u32(source, view->database + DATABASE_COUNTS + table * 4);
        rows->address = pool_address(DATABASE_TABLE_POOLS + table * TABLE_POOL_SIZE);
    }
    /* When one index outgrows 2 bytes, the runtime widens them all. */
    uint8_t heap_sizes = memory_u8(source, view->database + DATABASE_HEAP_SIZES);
    metadata_lay_out(metadata, heap_sizes, heap_sizes & 1);
    return row_sizes_agree(metadata, view);
}
