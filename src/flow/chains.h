/* The reader's end of one thread's chain of chunks. */
#pragma once
#include "base/cursor.h"
#include "wire/wire.h"

struct chain {
    uint32_t chunk;  /* its index */
    uint32_t offset; /* of the next record, in words */
    uint32_t left;   /* words that are known to follow */
    uint32_t tid;    /* as the target knows it */
    char thread_name[sizeof((struct chunk *)0)->thread_name + 1];
    bool has_ended;
};

struct wire {
    enum wire_record kind;
    uint32_t depth, detail, words;
    uint64_t ticks, key;
    struct cursor value;
};

/* Which chunks some chain is reading. Zero it to start. */
struct chunk_claims {
    uint64_t bits[CHUNK_COUNT / 64];
};

/* Appends the chains that have begun since the last call to a growing array. */
void chains_discover(struct flow_ring *ring, struct chunk_claims *claims, struct chain **found);

/* False if there is no next record for now, or none for good: a damaged chain ends. A record stays
 * the next until chain_advance. */
bool chain_peek(struct flow_ring *ring, struct chunk_claims *claims, struct chain *chain,
                struct wire *record);

static inline void chain_advance(struct chain *chain, const struct wire *record)
{
    chain->offset += record->words;
    chain->left -= record->words;
}
