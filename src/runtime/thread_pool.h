#pragma once
#include "runtime/objects.h"

/* How many work items wait in the thread pool's queues, global and local. */
uint64_t thread_pool_queued(struct heap heap);
