/* Large blocks of our own memory, which take room only where they have been touched. */
#pragma once
#include <stddef.h>

/* Zeros that no helper process inherits. NULL, with errno set, on failure. */
void *pages_reserve(size_t size);

/* Zeros that we share with the helper processes which we start later. NULL on failure. */
void *pages_reserve_shared(size_t size);

void pages_release(void *pages, size_t size);

/* Takes whole pages of a mapped file out of our resident memory. They can still be read. */
void pages_evict(const void *pages, size_t size);
