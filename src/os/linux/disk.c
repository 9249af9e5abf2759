#include "os/disk.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

uint64_t disk_reserve(uint64_t capacity)
{
    return MIN(capacity / 20, 512 * MEGABYTE);
}

struct disk_space disk_space(int fd)
{
    struct stat status;
    struct statvfs disk;
    bool takes_space =
        fstat(fd, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
    if (!takes_space || fstatvfs(fd, &disk) != 0 || !disk.f_blocks || !disk.f_frsize)
        return (struct disk_space){.room = NO_DISK_LIMIT, .block_size = 1};
    uint64_t reserve = disk_reserve(disk.f_blocks * disk.f_frsize);
    /* f_bavail leaves out the blocks that only root may use, so root does not take those either. */
    uint64_t reserved_blocks = reserve / disk.f_frsize;
    uint64_t still_reserved = MIN(disk.f_bavail, reserved_blocks);
    return (struct disk_space){
        .room = (disk.f_bavail - still_reserved) * disk.f_frsize,
        .reserve = reserve,
        .shortfall = (reserved_blocks - still_reserved) * disk.f_frsize,
        .block_size = disk.f_frsize,
    };
}

bool disk_refuse(const struct disk_space *space, const char *path, uint64_t bytes,
                 struct error *err)
{
    return error_set(err,
                     "cannot write %s: the disk is full (no room for %s, as clrlens leaves the "
                     "last %s to others); free some space or choose another place with -o",
                     path, size_format(bytes).text, size_format(space->reserve).text);
}
