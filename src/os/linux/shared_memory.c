#include "os/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

int shared_memory_create(const struct shared_memory_layout *layout, void **mapped)
{
    int memfd = memfd_create(layout->name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *place = MAP_FAILED;
    if (ftruncate(memfd, (off_t)layout->size) == 0 &&
        fallocate(memfd, 0, (off_t)layout->own_offset, (off_t)layout->own_size) == 0 &&
        fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        place = mmap(NULL, layout->size, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (place == MAP_FAILED)
        fd_release(&memfd);
    else
        *mapped = place;
    return memfd;
}

void shared_memory_unmap(void *mapped, size_t size)
{
    munmap(mapped, size);
}
