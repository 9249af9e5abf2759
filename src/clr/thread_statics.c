/* Fields that hold objects are the elements of an array: on .NET 8 one for each module, and later
 * one for each type, within an array of those. */
#include "clr/thread_statics.h"

#include "base/alloc.h"

enum { MOST_ELEMENTS = 256 };

static uint64_t *read_elements(struct heap heap, uint64_t array)
{
    size_t count = MIN(array_length(heap, array), MOST_ELEMENTS);
    return memory_pointers(heap.memory, array_elements(heap, array),
                           count * memory_pointer_size(heap.memory));
}

static uint64_t find_element(struct heap heap, uint64_t array, uint64_t type)
{
    AUTO(array_release) uint64_t *elements = read_elements(heap, array);
    ARRAY_EACH (element, elements)
        if (object_type(heap, *element) == type)
            return *element;
    return 0;
}

uint64_t thread_static_of_type(struct heap heap, struct managed_threads *threads, pid_t tid,
                               uint64_t type)
{
    const struct thread_layout *layout = &threads->layout;
    struct memory *memory = heap.memory;
    uint64_t statics =
        member_pointer(memory, managed_thread_address(threads, tid), layout->statics);
    if (!type || !statics)
        return 0;
    if (layout->module_statics != LAYOUT_NONE) {
        /* The core library is the first module. */
        uint64_t handle =
            member_pointer(memory, memory_pointer(memory, statics), layout->module_statics);
        return find_element(heap, member_pointer(memory, handle, 0), type);
    }
    uint64_t outer = member_pointer(memory, statics, layout->type_statics);
    AUTO(array_release) uint64_t *arrays = read_elements(heap, outer);
    ARRAY_EACH (array, arrays) {
        bool is_array = *array && object_type(heap, *array) == object_type(heap, outer);
        uint64_t found = is_array ? find_element(heap, *array, type) : 0;
        if (found)
            return found;
    }
    return 0;
}
