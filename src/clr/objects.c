/* An object is its MethodTable pointer and then its fields; an array has its length at 8 and its
 * elements from 16. */
#include "clr/objects.h"

#include "base/alloc.h"
#include "base/text.h"

uint64_t object_type(struct heap heap, uint64_t object)
{
    enum { LOWEST_ADDRESS = 0x10000, GC_MARK_BITS = 7 };
    if (object < LOWEST_ADDRESS || object % 8 || object >> 56)
        return 0;
    return memory_u64(heap.memory, object) & ~(uint64_t)GC_MARK_BITS;
}

uint64_t object_field_address(struct heap heap, uint64_t object, const char *field)
{
    uint64_t type = object_type(heap, object);
    uint32_t offset;
    return type && names_field_offset(heap.names, type, field, &offset) ? object + 8 + offset : 0;
}

uint64_t object_pointer(struct heap heap, uint64_t object, const char *field)
{
    return memory_u64(heap.memory, object_field_address(heap, object, field));
}

int32_t object_int(struct heap heap, uint64_t object, const char *field)
{
    return (int32_t)memory_u32(heap.memory, object_field_address(heap, object, field));
}

uint32_t array_length(struct heap heap, uint64_t array)
{
    return array ? memory_u32(heap.memory, array + 8) : 0;
}

uint64_t array_object(struct heap heap, uint64_t array, uint32_t index)
{
    return memory_u64(heap.memory, array + 16 + (uint64_t)index * 8);
}

char *string_text(struct heap heap, uint64_t string, uint32_t longest)
{
    enum { CHARACTERS = 12 };
    size_t length = MIN(array_length(heap, string), longest);
    AUTO(heap_release) uint16_t *units = xcalloc(length + 1, sizeof *units);
    bool readable = memory_read(heap.memory, string + CHARACTERS, units, length * sizeof *units);
    return text_from_utf16(units, readable ? length : 0);
}
