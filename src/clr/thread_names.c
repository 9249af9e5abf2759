#include "clr/thread_names.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum { KERNEL_NAME_BYTES = 15 };

uint64_t managed_thread_object(struct heap heap, struct managed_threads *threads, pid_t tid)
{
    uint64_t thread = managed_thread_address(threads, tid);
    uint64_t handle = member_pointer(heap.memory, thread, threads->layout.object);
    uint64_t object = member_pointer(heap.memory, handle, 0);
    return thread && object_pointer(heap, object, "_DONT_USE_InternalThread") == thread ? object
                                                                                        : 0;
}

char *managed_thread_name(struct heap heap, struct managed_threads *threads, pid_t tid)
{
    enum { LONGEST_NAME = 256 };
    uint64_t object = managed_thread_object(heap, threads, tid);
    return string_text(heap, object_pointer(heap, object, "_name"), LONGEST_NAME);
}

bool thread_name_may_be_longer(const struct managed_threads *threads, pid_t tid,
                               const char *kernel_name)
{
    return strlen(kernel_name) >= KERNEL_NAME_BYTES || tid == threads->clr->target->pid;
}

char *thread_full_name(struct heap heap, struct managed_threads *threads, pid_t tid,
                       const char *kernel_name)
{
    /* A GC may move the name while it is read, so two readings must agree. */
    enum { MOST_TRIES = 2 };
    bool is_first = tid == threads->clr->target->pid;
    bool is_wanted = heap.names && thread_name_may_be_longer(threads, tid, kernel_name);
    for (int i = 0; is_wanted && i < MOST_TRIES; i++) {
        AUTO(heap_release) char *name = managed_thread_name(heap, threads, tid);
        if (!*name || (!is_first && !text_starts_with(name, kernel_name)))
            continue;
        AUTO(heap_release) char *again = managed_thread_name(heap, threads, tid);
        if (strcmp(name, again) == 0)
            return xstrdup(name);
    }
    char *name = xstrdup(kernel_name);
    text_drop_cut_character(name);
    return name;
}
