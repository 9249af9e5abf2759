/* Follows what is awaited up to the outermost method that waits for it. */
#pragma once
#include "awaits/pools.h"
#include "awaits/stack_words.h"

struct await_chain {
    uint64_t request; /* its key, or 0 */
    uint32_t stack;
    struct awaited awaited;
    struct pool_use pool;
    uint32_t blocked_tid, runner_tid;
    uint16_t length;
    bool is_one_of;    /* it passes through WhenAny or a timeout */
    bool is_stream;    /* by its methods */
    uint8_t start_age; /* for the caller */
};

struct chain_reader {
    struct async_methods methods;
    struct stack_words threads;
    struct async_frame *frames; /* of the chain in hand */
    uint64_t steps_left;
};

void chain_reader_deinit(struct chain_reader *chains);

/* Whether an object of this role can be where a chain starts. */
bool role_starts_chains(enum role role);

/* Appends the chains that start at an object to a growing array: several, if several methods await
 * it. False if a link did not hold both ways, since the process went on meanwhile. */
bool chains_follow(struct chain_reader *chains, uint64_t start, struct await_chain **found);
