/* Gives each distinct byte string a small id: 0, 1, 2... in the order first seen. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Zero it to start. */
struct interner {
    size_t key_size;  /* when every key has this size; 0 for NUL-terminated keys */
    uint8_t *keys;    /* all keys, end to end */
    uint32_t *starts; /* where each NUL-terminated key begins */
    uint32_t *slots;  /* open addressing: id + 1, or 0 */
    uint32_t count, slot_count;
};

/* `key` must not point into the interner. */
uint32_t interner_add(struct interner *set, const void *key);

#define INTERNER_ABSENT UINT32_MAX

/* The key's id, or INTERNER_ABSENT. */
uint32_t interner_find(const struct interner *set, const void *key);

/* Valid until the next interner_add. */
static inline const void *interner_key(const struct interner *set, uint32_t id)
{
    return set->keys + (set->key_size ? id * set->key_size : set->starts[id]);
}

size_t interner_bytes(const struct interner *set);
void interner_deinit(struct interner *set);

uint64_t hash_bytes(const void *data, size_t size);
