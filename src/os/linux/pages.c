#include "os/pages.h"

#include <sys/mman.h>

static void *map_zeros(size_t size, int flags)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void *pages_reserve(size_t size)
{
    void *pages = map_zeros(size, MAP_PRIVATE);
    if (pages)
        madvise(pages, size, MADV_DONTFORK);
    return pages;
}

void *pages_reserve_shared(size_t size)
{
    return map_zeros(size, MAP_SHARED | MAP_NORESERVE);
}

void pages_release(void *pages, size_t size)
{
    munmap(pages, size);
}

void pages_evict(const void *pages, size_t size)
{
    madvise((void *)pages, size, MADV_DONTNEED);
}
