#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

int file_open_if_regular(int found)
{
    struct stat status;
    if (found < 0 || fstat(found, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    AUTO(heap_release) char *link = xasprintf("/proc/self/fd/%d", found);
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

char **folder_list(int found, const char *ending, size_t most)
{
    enum { MOST_ENTRIES = 20000 };
    int fd = found < 0 ? -1 : openat(found, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        fd_release(&fd);
        return NULL;
    }
    char **names = NULL;
    for (int seen = 0; seen < MOST_ENTRIES && arrlenu(names) < most; seen++) {
        const struct dirent *entry = readdir(listing);
        if (!entry)
            break;
        if (text_ends_with(entry->d_name, ending))
            arrput(names, xstrdup(entry->d_name));
    }
    closedir(listing);
    return names;
}

uint64_t file_size(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

size_t file_read_at(int fd, uint64_t offset, void *into, size_t size)
{
    ssize_t got = pread(fd, into, size, (off_t)offset);
    return got < 0 ? 0 : (size_t)got;
}

/* alloc.h declares it, with the other clean-ups. */
void fd_release(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
