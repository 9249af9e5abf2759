#include "cli/capture_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/units.h"
#include "cli/cli.h"
#include "import/nettrace_file.h"
#include "nettrace/nettrace.h"

static bool read_contents(const uint8_t *data, size_t size, struct capture *capture,
                          struct error *err)
{
    if (lens_recognise(data, size))
        return lens_read(data, size, true, &capture->tables, &capture->sink, &capture->damage, err);
    if (nettrace_recognise(data, size))
        return nettrace_read(data, size, &capture->tables, &capture->sink, &capture->damage, err);
    return error_set(err, "it is not a clrlens capture, nor a .nettrace file");
}

static bool read_capture(const char *path, struct capture *capture, struct error *err)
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
    bool done = read_contents(data, size, capture, err);
    munmap(data, size);
    return done;
}

bool capture_file_load(const char *path, struct capture *capture, struct error *err)
{
    if (!read_capture(path, capture, err))
        return error_wrap(err, "cannot read %s", path);
    capture_finish(capture);
    if (capture->damage.parts_skipped)
        warn_user("%s is damaged: skipped %u of its chunks", path, capture->damage.parts_skipped);
    if (capture->damage.cut)
        warn_user("%s is cut short: read its first %s", path,
                  duration_format(capture->duration_ns).text);
    return true;
}
