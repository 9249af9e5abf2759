/* The runtime's writable database (CMiniMdRW) holds a row count, a definition and a pool for each
 * table, and a pool for each heap. A pool is a list of segments: {data, next, capacity, used}.
 * The offsets are trusted only if every
 * table's row size comes out as ECMA-335 says. */
#include "clr/emitted_metadata.h"

#include "base/alloc.h"

enum {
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
        uint32_t used = memory_u32(view->source, segment + view->layout->segment_used);
        if (position < used)
            return view->source->read(view->source,
                                      memory_pointer(view->source, segment) + position, into,
                                      MIN(size, used - position));
        position -= used;
        segment = memory_pointer(view->source, segment + view->layout->segment_next);
    }
    return 0;
}

static bool row_sizes_agree(const struct metadata *metadata, const struct emitted_memory *view)
{
    for (unsigned table = 0; table < TABLES; table++) {
        uint64_t definition =
            view->database + view->layout->definitions + table * view->layout->definition_size;
        if (memory_u16(view->source, definition + view->layout->definition_row_size) !=
            metadata->tables[table].starts[METADATA_MAX_COLUMNS])
            return false;
    }
    return true;
}

bool emitted_metadata_open(struct metadata *metadata, struct emitted_memory *view,
                           const struct emitted_layout *layout, struct memory *source,
                           uint64_t importer)
{
    *view = (struct emitted_memory){{.read = read_pool},
                                    layout,
                                    source,
                                    memory_pointer(source, importer + layout->importer_database)};
    *metadata = (struct metadata){
        .memory = &view->memory,
        .strings = {pool_address(view->layout->strings), UINT32_MAX},
        .blobs = {pool_address(view->layout->blobs), UINT32_MAX},
    };
    for (unsigned table = 0; table < TABLES; table++) {
        struct metadata_rows *rows = &metadata->tables[table];
        rows->count = memory_u32(source, view->database + view->layout->counts + table * 4);
        rows->address =
            pool_address(view->layout->table_pools + table * view->layout->table_pool_size);
    }
    /* When one index outgrows 2 bytes, the runtime widens them all. */
    uint8_t heap_sizes = memory_u8(source, view->database + view->layout->heap_sizes);
    metadata_lay_out(metadata, heap_sizes, heap_sizes & 1);
    return row_sizes_agree(metadata, view);
}
