#include "os/paths.h"

#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

#include "base/alloc.h"

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool path_is_readable(const char *path)
{
    return access(path, R_OK) == 0;
}

int path_open_for_reading(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

char *absolute_path(const char *path)
{
    AUTO(heap_release) char *folder = *path == '/' ? NULL : get_current_dir_name();
    return folder ? xasprintf("%s/%s", folder, path) : xstrdup(path);
}

char *path_folder(const char *path)
{
    AUTO(heap_release) char *copy = xstrdup(path);
    return xstrdup(dirname(copy));
}
