#include "flow/chains.h"

#include "base/alloc.h"

static uint64_t bit_of(uint32_t chunk)
{
    return UINT64_C(1) << chunk % 64;
}

void chains_discover(struct flow_ring *ring, struct chunk_claims *claims, struct chain **found)
{
    for (uint32_t word = 0; word < COUNT_OF(claims->bits); word++) {
        for (uint64_t left = ring->used[word] & ~claims->bits[word]; left; left &= left - 1) {
            struct chain chain = {.chunk = word * 64 + (uint32_t)__builtin_ctzll(left)};
            chain.tid = ring->chunks[chain.chunk].tid;
            if (!chain.tid)
                continue;
            memcpy(chain.thread_name, ring->chunks[chain.chunk].thread_name,
                   sizeof chain.thread_name - 1);
            claims->bits[word] |= bit_of(chain.chunk);
            arrput(*found, chain);
        }
    }
}

static void give_back(struct flow_ring *ring, struct chunk_claims *claims, uint32_t index)
{
    struct chunk *chunk = &ring->chunks[index];
    chunk->size = chunk->next = chunk->tid = 0;
    claims->bits[index / 64] &= ~bit_of(index);
    ring->used[index / 64] &= ~bit_of(index);
    ring->chunks_used--;
}

static void move_on(struct flow_ring *ring, struct chunk_claims *claims, struct chain *chain,
                    uint32_t next)
{
    chain->has_ended = next >= CHUNK_COUNT || claims->bits[next / 64] & bit_of(next);
    give_back(ring, claims, chain->chunk);
    if (chain->has_ended)
        return;
    claims->bits[next / 64] |= bit_of(next);
    chain->chunk = next;
    chain->offset = 0;
}

/* The words of the chain's chunk that are written and not read. */
static uint32_t refill(struct flow_ring *ring, struct chunk_claims *claims, struct chain *chain)
{
    for (unsigned hops = 0; !chain->has_ended && hops < CHUNK_COUNT; hops++) {
        const struct chunk *chunk = &ring->chunks[chain->chunk];
        /* In this order: once there is a next, the size is final. */
        uint32_t next = chunk->next, size = chunk->size / 8;
        size = MIN(size, COUNT_OF(chunk->words));
        if (size > chain->offset)
            return size - chain->offset;
        if (!next)
            break;
        move_on(ring, claims, chain, next - 1);
    }
    return 0;
}

bool chain_peek(struct flow_ring *ring, struct chunk_claims *claims, struct chain *chain,
                struct wire *record)
{
    enum { PREFETCH_WORDS = 128 };
    if (!chain->left)
        chain->left = refill(ring, claims, chain);
    if (!chain->left)
        return false;
    const volatile uint64_t *words = ring->chunks[chain->chunk].words + chain->offset;
    __builtin_prefetch((const char *)((uintptr_t)words + PREFETCH_WORDS * sizeof *words));
    uint64_t head = words[0];
    record->kind = head & 0xff;
    record->depth = (uint32_t)head >> 8;
    record->detail = (uint32_t)(head >> 32);
    bool has_key =
        record->kind == WIRE_RESUME || record->kind == WIRE_BIND || record->kind == WIRE_REQUEST;
    record->words =
        record->kind == WIRE_VALUE ? 1 + howmany(record->detail >> 16, 8) : 2U + has_key;
    if (record->words > chain->left) {
        chain->has_ended = true;
        chain->left = 0;
        return false;
    }
    if (record->kind == WIRE_VALUE) {
        record->value = cursor_over((const uint64_t *)words + 1, record->detail >> 16);
    } else {
        record->ticks = words[1];
        record->key = has_key ? words[2] : 0;
    }
    return true;
}
