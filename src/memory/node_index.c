#include "memory/node_index.h"

#include "base/alloc.h"

enum { BLOCK_WORDS = 1 << BLOCK_WORD_BITS, BLOCK_LINES = BLOCK_WORDS / LINE_WORDS };

struct block_number {
    uint64_t key;
    uint32_t value;
};

struct stray_node {
    heap_place key;
    uint32_t value;
};

void node_index_deinit(struct node_index *index)
{
    ARRAY_EACH (block, index->blocks) {
        free(block->lines);
        free(block->firsts);
    }
    arrfree(index->blocks);
    hmfree(index->numbers);
    hmfree(index->strays);
}

uint32_t node_index_add_block(struct node_index *index, uint64_t key)
{
    const struct block_number *known = hmgetp_null(index->numbers, key);
    if (known)
        return known->value;
    uint32_t number = (uint32_t)arrlenu(index->blocks);
    index->is_full |= number == MOST_BLOCKS;
    if (number == MOST_BLOCKS)
        return MOST_BLOCKS;
    arrput(index->blocks,
           (struct node_block){.start = (key - 1) << BLOCK_WORD_BITS << index->word_bits});
    hmput(index->numbers, key, number);
    return number;
}

/* The baseline x86-64 has no instruction for this, and the compiler's routine is a call. */
static inline uint32_t count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return (uint32_t)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

void node_index_add(struct node_index *index, heap_place place, uint32_t node)
{
    if (place == NO_PLACE)
        return;
    struct node_block *block = &index->blocks[place >> BLOCK_WORD_BITS];
    if (!block->lines) {
        block->lines = xcalloc(BLOCK_LINES, sizeof *block->lines);
        block->firsts = xcalloc(BLOCK_LINES, sizeof *block->firsts);
    }
    uint32_t line = place % BLOCK_WORDS / LINE_WORDS;
    uint64_t bits = block->lines[line], bit = UINT64_C(1) << place % LINE_WORDS;
    block->last = node;
    if (!bits)
        block->firsts[line] = node;
    if (bit > bits && block->firsts[line] + count_bits(bits) == node)
        block->lines[line] |= bit;
    else
        hmput(index->strays, place, node);
}

uint32_t node_index_find(struct node_index *index, heap_place place)
{
    const struct node_block *block =
        place == NO_PLACE ? NULL : &index->blocks[place >> BLOCK_WORD_BITS];
    if (!block || !block->lines)
        return NO_NODE;
    uint32_t line = place % BLOCK_WORDS / LINE_WORDS;
    uint64_t bit = UINT64_C(1) << place % LINE_WORDS;
    if (block->lines[line] & bit)
        return block->firsts[line] + count_bits(block->lines[line] & (bit - 1));
    const struct stray_node *stray = index->strays ? hmgetp_null(index->strays, place) : NULL;
    return stray ? stray->value : NO_NODE;
}

uint32_t node_index_find_address(struct node_index *index, uint64_t address)
{
    uint64_t key = (address >> index->word_bits >> BLOCK_WORD_BITS) + 1;
    if (hmgeti(index->numbers, key) < 0)
        return NO_NODE;
    return node_index_find(index, node_index_place(index, address));
}

void node_index_cut(struct node_index *index, uint32_t first)
{
    ARRAY_EACH (block, index->blocks) {
        if (!block->lines || block->last < first)
            continue;
        for (uint32_t line = 0; line < BLOCK_LINES; line++) {
            uint64_t *bits = &block->lines[line];
            if (block->firsts[line] >= first)
                *bits = 0;
            while (*bits && block->firsts[line] + count_bits(*bits) > first)
                *bits &= ~(UINT64_C(1) << (63 - __builtin_clzll(*bits)));
        }
        block->last = first;
    }
    for (ptrdiff_t i = hmlen(index->strays) - 1; i >= 0; i--)
        if (index->strays[i].value >= first)
            (void)hmdel(index->strays, index->strays[i].key);
}

uint64_t node_index_locate(struct node_index *index, uint32_t node, uint64_t from)
{
    for (uint64_t word = 0; word < BLOCK_WORDS; word++) {
        uint64_t address = from + (word << index->word_bits);
        if (node_index_find(index, node_index_place(index, address)) == node)
            return address;
    }
    return 0;
}

size_t node_index_bytes(const struct node_index *index)
{
    return arrlenu(index->blocks) * BLOCK_LINES * (sizeof(uint64_t) + sizeof(uint32_t)) +
           hmlenu(index->strays) * 4 * sizeof *index->strays;
}
