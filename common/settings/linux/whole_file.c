#include "settings/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

uint8_t *whole_file_from(int fd, uint64_t limit, struct error *err)
{
    AUTO(fd_release) int file = fd;
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0) {
        error_set(err, "%s", strerror(errno));
        return NULL;
    }
    if (!S_ISREG(status.st_mode) || (uint64_t)status.st_size > limit) {
        error_set(err, "it is not a regular file of at most %" PRIu64 " KB", limit >> 10);
        errno = EINVAL;
        return NULL;
    }
    uint8_t *bytes = NULL;
    arrsetcap(bytes, (size_t)status.st_size + 1);
    ssize_t size = read(file, bytes, (size_t)status.st_size);
    if (size < 0) {
        error_set(err, "%s", strerror(errno));
        arrfree(bytes);
        return NULL;
    }
    bytes[size] = 0;
    arrsetlen(bytes, (size_t)size);
    return bytes;
}

uint8_t *whole_file(const char *path, uint64_t limit, struct error *err)
{
    return whole_file_from(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), limit, err);
}
