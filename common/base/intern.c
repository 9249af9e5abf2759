#include "base/intern.h"

#include "base/alloc.h"
#include "base/cursor.h"

uint64_t hash_bytes(const void *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    uint64_t hash = size;
    while (cursor_left(&in)) {
        /* The last word overlaps the one before it. */
        if (size >= 8 && cursor_left(&in) < 8)
            cursor_seek(&in, size - 8);
        uint64_t word = cursor_left(&in) >= 8 ? cursor_u64(&in) : cursor_u8(&in);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    return hash * 0xbf58476d1ce4e5b9 >> 16;
}

static size_t size_of(const struct interner *set, const void *key)
{
    return set->key_size ? set->key_size : strlen(key) + 1;
}

/* Stacks and call trees have keys of one word, and make most of all look-ups. */
static uint32_t *find_word_slot(const struct interner *set, const void *key)
{
    uint64_t word;
    memcpy(&word, key, sizeof word);
    uint64_t hash = word * 0x9e3779b97f4a7c15;
    for (uint64_t probe = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 >> 32;; probe++) {
        uint32_t *slot = &set->slots[probe & (set->slot_count - 1)];
        if (!*slot || memcmp(set->keys + (*slot - 1) * sizeof word, &word, sizeof word) == 0)
            return slot;
    }
}

static uint32_t *find_slot(const struct interner *set, const void *key)
{
    if (set->key_size == sizeof(uint64_t))
        return find_word_slot(set, key);
    for (uint64_t probe = hash_bytes(key, size_of(set, key));; probe++) {
        uint32_t *slot = &set->slots[probe & (set->slot_count - 1)];
        if (!*slot)
            return slot;
        const void *held = interner_key(set, *slot - 1);
        if ((set->key_size ? memcmp(held, key, set->key_size) : strcmp(held, key)) == 0)
            return slot;
    }
}

static void grow(struct interner *set)
{
    free(set->slots);
    set->slot_count = MAX(set->slot_count * 2, 256);
    set->slots = xcalloc(set->slot_count, sizeof *set->slots);
    for (uint32_t id = 0; id < set->count; id++)
        *find_slot(set, interner_key(set, id)) = id + 1;
}

uint32_t interner_add(struct interner *set, const void *key)
{
    if (set->count >= set->slot_count / 2)
        grow(set);
    uint32_t *slot = find_slot(set, key);
    if (!*slot) {
        if (!set->key_size)
            arrput(set->starts, (uint32_t)arrlenu(set->keys));
        bytes_append(&set->keys, key, size_of(set, key));
        *slot = ++set->count;
    }
    return *slot - 1;
}

uint32_t interner_find(const struct interner *set, const void *key)
{
    return (set->count ? *find_slot(set, key) : 0) - 1;
}

size_t interner_bytes(const struct interner *set)
{
    return arrlenu(set->keys) + (arrlenu(set->starts) + set->slot_count) * sizeof(uint32_t);
}

void interner_deinit(struct interner *set)
{
    arrfree(set->keys);
    arrfree(set->starts);
    free(set->slots);
    *set = (struct interner){.key_size = set->key_size};
}
