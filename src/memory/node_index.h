/* Numbers the objects of a walk, and finds an object's number from its address, in under a byte for
 * every 40 of the heap. */
#pragma once
#include "base/memory.h"

#define NO_NODE UINT32_MAX

/* An address in 32 bits: the number of its block of the heap, and its word within that. */
typedef uint32_t heap_place;
#define NO_PLACE UINT32_MAX

enum { BLOCK_WORD_BITS = 19, MOST_BLOCKS = (1 << (32 - BLOCK_WORD_BITS)) - 1, LINE_WORDS = 64 };

struct node_block {
    uint64_t start;
    uint64_t *lines;  /* a bit for each word at which an object begins; NULL until there is one */
    uint32_t *firsts; /* the number of each line's first object; the others follow it */
    uint32_t last;    /* no object in it has a higher number */
};

/* Zero it, then set `word_bits`. */
struct node_index {
    unsigned word_bits; /* 3 for a word of 8 bytes */
    struct node_block *blocks;
    struct block_number *numbers; /* a hash map */
    struct stray_node *strays;    /* likewise: those that do not follow the others of their line */
    struct recent_block {
        uint64_t key; /* 1 more than the address's high bits */
        uint32_t number;
    } recent[256];
    bool is_full; /* some address had no place */
};

void node_index_deinit(struct node_index *index);

uint32_t node_index_add_block(struct node_index *index, uint64_t key);

/* NO_PLACE once the blocks are used up. */
static inline heap_place node_index_place(struct node_index *index, uint64_t address)
{
    uint64_t word = address >> index->word_bits, key = (word >> BLOCK_WORD_BITS) + 1;
    struct recent_block *recent = &index->recent[key % 256];
    if (recent->key != key)
        *recent = (struct recent_block){key, node_index_add_block(index, key)};
    if (recent->number == MOST_BLOCKS)
        return NO_PLACE;
    return recent->number << BLOCK_WORD_BITS | (uint32_t)(word % (1U << BLOCK_WORD_BITS));
}

static inline uint64_t node_index_address(const struct node_index *index, heap_place place)
{
    return index->blocks[place >> BLOCK_WORD_BITS].start +
           ((uint64_t)(place % (1U << BLOCK_WORD_BITS)) << index->word_bits);
}

void node_index_add(struct node_index *index, heap_place place, uint32_t node);

/* These give NO_NODE if no object begins there. The second adds no block. */
uint32_t node_index_find(struct node_index *index, heap_place place);
uint32_t node_index_find_address(struct node_index *index, uint64_t address);

/* Forgets the objects from this number on. */
void node_index_cut(struct node_index *index, uint32_t first);

/* The address of an object that lies at or after `from`; 0 if it is not found soon after. */
uint64_t node_index_locate(struct node_index *index, uint32_t node, uint64_t from);

size_t node_index_bytes(const struct node_index *index);
