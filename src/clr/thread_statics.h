/* The thread-static fields of System.Private.CoreLib. */
#pragma once
#include "clr/objects.h"
#include "clr/threads.h"

/* The first object of that type which one of the thread's fields holds, or 0. */
uint64_t thread_static_of_type(struct heap heap, struct managed_threads *threads, pid_t tid,
                               uint64_t type);
