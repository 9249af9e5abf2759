#pragma once
#include "clr/objects.h"

/* How many work items wait in the thread pool's queues, global and local. */
uint64_t thread_pool_queued(struct heap heap);

/* False before the pool is first used, and in a dump without the heap. */
bool thread_pool_is_readable(struct heap heap);
