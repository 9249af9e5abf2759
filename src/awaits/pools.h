/* The connection pools of HttpClient and Npgsql, as chains wait for them or use them. */
#pragma once
#include "awaits/async_methods.h"
#include "awaits/awaited.h"

struct pool_use {
    uint32_t name;         /* string; 0 if the chain has to do with no pool */
    uint32_t size;         /* 0 unless it waits for the pool, and that has no connection to spare */
    uint32_t last_command; /* string: that of most of its connections, or 0 */
};

/* `frames` is a growing array, the innermost first. For a chain that waits for an exhausted pool,
 * `awaited` is changed to say so. */
struct pool_use pool_use_of(struct object_reader *reader, const struct async_frame *frames,
                            struct awaited *awaited);
