/* An object is its MethodTable pointer and then its fields; an array has its length in the next
 * word, and its elements after that. A string has its characters right after its length:4. */
#include "clr/objects.h"

#include "base/alloc.h"
#include "base/text.h"

uint64_t object_type(struct heap heap, uint64_t object)
{
    enum { LOWEST_ADDRESS = 0x10000 };
    /* Objects and types are aligned to a word, and the GC marks an object in the bits below that.
     */
    uint64_t low_bits = memory_pointer_size(heap.memory) - 1;
    if (object < LOWEST_ADDRESS || object & low_bits || object >> 56)
        return 0;
    return memory_pointer(heap.memory, object) & ~low_bits;
}

uint64_t object_fields(struct heap heap, uint64_t object)
{
    return object + memory_pointer_size(heap.memory);
}

uint64_t object_field_address(struct heap heap, uint64_t object, const char *field)
{
    uint64_t type = object_type(heap, object);
    uint32_t offset;
    return type && names_field_offset(heap.names, type, field, &offset)
               ? object_fields(heap, object) + offset
               : 0;
}

uint64_t object_pointer(struct heap heap, uint64_t object, const char *field)
{
    return memory_pointer(heap.memory, object_field_address(heap, object, field));
}

int32_t object_int(struct heap heap, uint64_t object, const char *field)
{
    return (int32_t)memory_u32(heap.memory, object_field_address(heap, object, field));
}

uint32_t array_length(struct heap heap, uint64_t array)
{
    return array ? memory_u32(heap.memory, object_fields(heap, array)) : 0;
}

uint64_t array_elements(struct heap heap, uint64_t array)
{
    return object_fields(heap, array) + memory_pointer_size(heap.memory);
}

uint64_t array_object(struct heap heap, uint64_t array, uint32_t index)
{
    return memory_pointer_at(heap.memory, array_elements(heap, array), index);
}

char *string_text(struct heap heap, uint64_t string, uint32_t longest)
{
    uint64_t characters = object_fields(heap, string) + sizeof(uint32_t);
    size_t length = MIN(array_length(heap, string), longest);
    AUTO(heap_release) uint16_t *units = xcalloc(length + 1, sizeof *units);
    bool readable = memory_read(heap.memory, characters, units, length * sizeof *units);
    return text_from_utf16(units, readable ? length : 0);
}
