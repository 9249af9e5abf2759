#include "safety/readable.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

/* The kernel copies the set of signals before it finds the operation invalid. Unlike
 * process_vm_readv, this call is one that no sandbox forbids. */
static bool page_is_readable(uintptr_t page)
{
    int saved = errno;
    bool readable = page && syscall(SYS_rt_sigprocmask, -1, page, NULL, 8) != 0 && errno == EINVAL;
    errno = saved;
    return readable;
}

bool is_readable(const void *address, size_t size)
{
    uintptr_t end = (uintptr_t)address + size;
    for (uintptr_t page = (uintptr_t)address & PAGE_MASK; size && page < end; page += PAGE_SIZE)
        if (!page_is_readable(page))
            return false;
    return end >= size;
}

static size_t read_checked(struct memory *self, uint64_t address, void *into, size_t size)
{
    (void)self;
    if (!is_readable((const void *)address, size))
        return 0;
    memcpy(into, (const void *)address, size);
    return size;
}

struct memory checked_memory = {.read = read_checked};
