#include "os/own_log.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

/* The file is cut in place, since hooks that still run append to it too. */
void own_log_trim(uint64_t limit)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) != 0 || (uint64_t)status.st_size <= limit * 3 / 4)
        return;
    /* With a second name, it may be some other file that was linked here. */
    if (!S_ISREG(status.st_mode) || status.st_nlink > 1)
        return;
    size_t kept = limit / 4;
    AUTO(heap_release) char *tail = xcalloc(kept + 1, 1);
    AUTO(fd_release) int log = open("/proc/self/fd/2", O_RDONLY | O_CLOEXEC);
    if (pread(log, tail, kept, status.st_size - (off_t)kept) < 0 ||
        ftruncate(STDERR_FILENO, 0) != 0)
        return;
    const char *line_end = strchr(tail, '\n');
    fprintf(stderr, "clrlens: earlier lines were dropped, to keep this log small%s",
            line_end ? line_end : "\n");
}
