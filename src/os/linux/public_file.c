#include "os/public_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/paths.h"

bool public_folder_create(const char *folder)
{
    mode_t mask = umask(022);
    bool is_new = mkdir(folder, 0755) == 0;
    umask(mask);
    return is_new;
}

struct folder_traits public_folder_traits(const char *folder)
{
    struct statfs system;
    struct stat status;
    bool has_system = statfs(folder, &system) == 0;
    return (struct folder_traits){
        .is_in_memory = has_system && system.f_type == TMPFS_MAGIC,
        .forbids_code = has_system && system.f_flags & ST_NOEXEC,
        .is_private = stat(folder, &status) == 0 && !(status.st_mode & S_IXOTH),
    };
}

int public_file_lock(const char *path)
{
    AUTO(heap_release) char *folder = absolute_path(path);
    strrchr(folder, '/')[1] = 0;
    public_folder_create(folder);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int waited_ms = 0; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && waited_ms < 5000;
         waited_ms++)
        usleep(1000);
    return fd;
}

bool public_file_publish(struct output *out, uid_t *owner, struct error *err)
{
    struct stat old;
    int fd = fileno(out->file);
    *owner = geteuid();
    if (stat(out->path, &old) == 0) {
        *owner = old.st_uid;
        (void)!fchown(fd, old.st_uid, old.st_gid);
    }
    if (fchmod(fd, 0644) != 0 || fflush(out->file) != 0 || fsync(fd) != 0)
        return error_errno(err, "cannot write %s", out->path);
    return output_publish(out, err);
}
