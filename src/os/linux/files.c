#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#include "base/alloc.h"

int path_resolve(const char *path)
{
    return open(path, O_PATH | O_CLOEXEC);
}

bool path_is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool folder_walk(const char *folder, size_t most, void (*visit)(void *context, const char *path),
                 void *context, struct error *err)
{
    AUTO(fd_release) int readable = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char *roots[] = {(char *)folder, NULL};
    const int options = FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT;
    FTS *walk = readable < 0 ? NULL : fts_open(roots, options, NULL);
    if (!walk)
        return error_errno(err, "cannot read the folder %s", folder);
    size_t seen = 0;
    for (const FTSENT *entry; seen <= most && (entry = fts_read(walk)); seen++)
        if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
            visit(context, entry->fts_path);
    fts_close(walk);
    return seen <= most ||
           error_set(err, "%s holds over %zu files; give a folder within it", folder, most);
}
