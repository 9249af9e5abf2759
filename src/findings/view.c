#include "findings/view.h"

#include "base/alloc.h"

const struct view_thread *view_find_thread(const struct view *view, pid_t tid)
{
    ARRAY_EACH (thread, view->threads)
        if (thread->tid == tid)
            return thread;
    return NULL;
}
