#include "os/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"

bool mapped_file_open(struct mapped_file *file, const char *path, struct error *err)
{
    AUTO(fd_release) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_set(err, "%m");
    if (!S_ISREG(status.st_mode))
        return error_set(err, "it is not a regular file");
    if (!status.st_size)
        return error_set(err, "the file is empty");
    size_t size = (size_t)status.st_size;
    uint8_t *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_set(err, "%m");
    *file = (struct mapped_file){data, size};
    return true;
}

void mapped_file_release(struct mapped_file *file)
{
    if (file->data)
        munmap((void *)file->data, file->size);
}
