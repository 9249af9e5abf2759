#pragma once
#include "clr/objects.h"
#include "clr/threads.h"

/* A heap copy of the Name that managed code gave a thread; "" if it has none, or it cannot be read.
 */
char *managed_thread_name(struct heap heap, struct managed_threads *threads, pid_t tid);
