#pragma once
#include "clr/objects.h"
#include "clr/threads.h"

/* A heap copy of the Name that managed code gave a thread; "" if it has none, or it cannot be read.
 */
char *managed_thread_name(struct heap heap, struct managed_threads *threads, pid_t tid);

/* Whether Thread.Name may hold more than the kernel's name for the thread. The kernel keeps 15
 * bytes, and the runtime does not rename the first thread, since that would rename the process. */
bool thread_name_may_be_longer(const struct managed_threads *threads, pid_t tid,
                               const char *kernel_name);

/* A heap copy of the thread's Name if that fits `kernel_name`. Otherwise it is of the kernel's
 * name, less the part of a character at its end. */
char *thread_full_name(struct heap heap, struct managed_threads *threads, pid_t tid,
                       const char *kernel_name);

/* Its System.Threading.Thread, or 0. */
uint64_t managed_thread_object(struct heap heap, struct managed_threads *threads, pid_t tid);
