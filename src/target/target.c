#include "target/target.h"

#include "base/alloc.h"
#include "os/files.h"

int target_open_file(const struct target *target, const char *path)
{
    AUTO(fd_release) int found = target->files.resolve(target->files.context, path);
    return file_open_if_regular(found);
}

int target_open_executable(const struct target *target)
{
    AUTO(fd_release) int found = target->files.executable(target->files.context);
    return file_open_if_regular(found);
}
