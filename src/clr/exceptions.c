/* Exception._stackTrace is a byte array: a count:4, 12 bytes more of header, then 32 bytes for each
 * frame, which begin with an address. The runtime has moved a return address back into its call.
 * From .NET 9 on, the field can hold an array of objects instead, whose first is that array. */
#include "clr/exceptions.h"

#include <stddef.h>
#include <string.h>

#include "base/alloc.h"

enum { LONGEST_MESSAGE = 1024, MOST_FRAMES = 1024 };
enum { ARRAY_ELEMENTS = 16, TRACE_HEADER_SIZE = 16, TRACE_FRAME_SIZE = 32 };

/* A handle. No descriptor has the flag that follows it, from .NET 8 to 11. */
static const struct layout_row last_thrown_row = {0, "Thread", "LastThrownObject", 464, 336, 336};
enum { FATAL_FLAG_AFTER_HANDLE = 8 };

struct last_thrown thread_last_thrown(struct managed_threads *threads, pid_t tid)
{
    struct memory *memory = threads->clr->memory;
    uint64_t thread = managed_thread_address(threads, tid);
    uint32_t offset;
    if (!thread || layout_fill(&threads->clr->source, &last_thrown_row, 1, &offset))
        return (struct last_thrown){0};
    return (struct last_thrown){
        .object = memory_u64(memory, memory_u64(memory, thread + offset)),
        .marks_fatal_error = memory_u32(memory, thread + offset + FATAL_FLAG_AFTER_HANDLE) == 1,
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

uint64_t *exception_addresses(struct heap heap, uint64_t exception)
{
    uint64_t trace = object_pointer(heap, exception, "_stackTrace");
    AUTO(heap_release) char *type = trace ? names_type(heap.names, object_type(heap, trace)) : NULL;
    if (type && strcmp(type, "System.Object[]") == 0)
        trace = array_object(heap, trace, 0);
    uint32_t size = array_length(heap, trace);
    if (size < TRACE_HEADER_SIZE)
        return NULL;
    uint32_t room = MIN((size - TRACE_HEADER_SIZE) / TRACE_FRAME_SIZE, MOST_FRAMES);
    uint32_t count = MIN(memory_u32(heap.memory, trace + ARRAY_ELEMENTS), room);
    uint64_t first = trace + ARRAY_ELEMENTS + TRACE_HEADER_SIZE, *addresses = NULL;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t address = memory_u64(heap.memory, first + i * TRACE_FRAME_SIZE);
        if (address)
            arrput(addresses, address);
    }
    return addresses;
}
