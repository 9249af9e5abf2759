/* The GC's description lies just below the MethodTable, and grows downwards. Its first word is a
 * count. If that is positive, so many pairs {length, offset} follow, each of a run of references;
 * the length is stored less the object's size, so that the one run of an array grows with it. If it
 * is negative, the type is an array of structs: an offset follows, and then pairs of half words,
 * {references, bytes to skip}, which repeat. */
#include "heap/references.h"

#include "base/alloc.h"

enum { TABLE_HAS_REFERENCES = 0x01000000, MOST_REFERENCES = 1 << 16 };

static void add_run(struct reference_map *map, uint64_t offset, uint64_t count, uint64_t word,
                    uint64_t limit)
{
    for (; count && offset < limit && offset + word <= limit &&
           arrlenu(map->offsets) < MOST_REFERENCES;
         count--, offset += word)
        arrput(map->offsets, (uint32_t)offset);
}

struct reference_map reference_map_read(const struct clr *clr, struct memory *memory,
                                        const struct heap_type *type)
{
    struct reference_map map = {0};
    uint64_t word = memory_pointer_size(memory), table = type->method_table;
    if (type->number == HEAP_TYPE_FREE ||
        !(memory_u32(memory, table + clr->layout.type.table_flags) & TABLE_HAS_REFERENCES))
        return map;
    int32_t count = (int32_t)memory_u32(memory, table - word);
    if (type->element_size) {
        map.start = type->base_size - (uint32_t)word;
        map.stride = type->element_size;
    }
    if (count > 0 && map.stride) {
        add_run(&map, 0, UINT64_MAX, word, map.stride);
        return map;
    }
    for (int32_t i = 0; i < MIN(count, MOST_REFERENCES); i++) {
        uint64_t pair = table - word - 2 * word * (uint64_t)(i + 1);
        uint32_t length = memory_u32(memory, pair) + type->base_size;
        add_run(&map, memory_u32(memory, pair + word), length / word, word, type->base_size - word);
    }
    uint64_t offset = count < 0 ? memory_u32(memory, table - 2 * word) - (uint64_t)map.start : 0;
    for (int32_t i = 0; i > MAX(count, -MOST_REFERENCES); i--) {
        uint64_t pair = memory_pointer(memory, table - 3 * word - word * (uint64_t)-i);
        uint64_t references = pair & ((UINT64_C(1) << 4 * word) - 1);
        add_run(&map, offset, references, word, map.stride);
        offset += references * word + (pair >> 4 * word);
    }
    return map;
}
