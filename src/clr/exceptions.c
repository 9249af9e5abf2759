/* Exception._stackTrace is a byte array: a header that begins with a count:4, then a record for
 * each frame, which begins with an address. The runtime has moved a return address back into its
 * call. From .NET 9 on, the field can hold an array of objects instead, whose first is that array.
 */
#include "clr/exceptions.h"

#include <string.h>

#include "base/alloc.h"

enum { LONGEST_MESSAGE = 1024, MOST_FRAMES = 1024 };

struct last_thrown thread_last_thrown(struct managed_threads *threads, pid_t tid)
{
    struct memory *memory = threads->clr->memory;
    uint64_t thread = managed_thread_address(threads, tid);
    uint32_t offset = threads->layout.last_thrown;
    if (!thread || offset == LAYOUT_NONE)
        return (struct last_thrown){0};
    return (struct last_thrown){
        .object = memory_pointer(memory, memory_pointer(memory, thread + offset)),
        .marks_fatal_error = memory_u32(memory, thread + offset + memory_pointer_size(memory)) == 1,
    };
}

char *exception_message(struct heap heap, uint64_t exception)
{
    return string_text(heap, object_pointer(heap, exception, "_message"), LONGEST_MESSAGE);
}

uint64_t exception_inner(struct heap heap, uint64_t exception)
{
    return object_pointer(heap, exception, "_innerException");
}

uint64_t *exception_addresses(struct heap heap, const struct exception_layout *layout,
                              uint64_t exception)
{
    uint64_t trace = object_pointer(heap, exception, "_stackTrace");
    AUTO(heap_release) char *type = trace ? names_type(heap.names, object_type(heap, trace)) : NULL;
    if (type && strcmp(type, "System.Object[]") == 0)
        trace = array_object(heap, trace, 0);
    uint32_t size = array_length(heap, trace);
    if (size < layout->trace_header_size)
        return NULL;
    uint32_t room = MIN((size - layout->trace_header_size) / layout->trace_frame_size, MOST_FRAMES);
    uint32_t count = MIN(memory_u32(heap.memory, array_elements(heap, trace)), room);
    uint64_t first = array_elements(heap, trace) + layout->trace_header_size, *addresses = NULL;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t address = memory_pointer(heap.memory, first + i * layout->trace_frame_size);
        if (address)
            arrput(addresses, address);
    }
    return addresses;
}
