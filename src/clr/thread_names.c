#include "clr/thread_names.h"

#include "base/alloc.h"

char *managed_thread_name(struct heap heap, struct managed_threads *threads, pid_t tid)
{
    enum { LONGEST_NAME = 256 };
    uint64_t thread = managed_thread_address(threads, tid);
    uint64_t handle = member_pointer(heap.memory, thread, threads->layout.object);
    uint64_t object = member_pointer(heap.memory, handle, 0);
    if (!thread || object_pointer(heap, object, "_DONT_USE_InternalThread") != thread)
        return xstrdup("");
    return string_text(heap, object_pointer(heap, object, "_name"), LONGEST_NAME);
}
