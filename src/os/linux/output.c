#include "os/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

static bool cannot_write(const struct output *out, struct error *err)
{
    if (errno == ENOSPC || errno == EDQUOT)
        return error_set(err,
                         "cannot write %s: the disk is full (%s); free some space or "
                         "choose another place with -o",
                         out->path, strerror(errno));
    return error_set(err, "cannot write %s: %s; choose another place with -o", out->path,
                     strerror(errno));
}

/* For when memory runs out, and no output_release follows. */
static struct unfinished {
    const char *path;
    pid_t maker; /* a child inherits this list */
} unfinished[8];

__attribute__((destructor)) static void remove_unfinished(void)
{
    for (size_t i = 0; i < COUNT_OF(unfinished); i++)
        if (unfinished[i].path && unfinished[i].maker == getpid())
            unlink(unfinished[i].path);
}

static void set_temporary(struct output *out, char *path)
{
    size_t i = 0;
    while (i < COUNT_OF(unfinished) && unfinished[i].path != out->temporary)
        i++;
    if (i < COUNT_OF(unfinished))
        unfinished[i] = (struct unfinished){path, getpid()};
    free(out->temporary);
    out->temporary = path;
}

static int open_temporary(struct output *out)
{
    char *resolved = realpath(out->path, NULL);
    out->destination = resolved ? resolved : xstrdup(out->path);
    int folder_length = (int)(path_file_name(out->destination) - out->destination);
    char *name = xasprintf("%.*s.clrlens-XXXXXX", folder_length, out->destination);
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd >= 0)
        set_temporary(out, name);
    else
        free(name);
    return fd;
}

bool output_open(struct output *out, const char *path, struct error *err)
{
    bool is_stdout = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    *out = (struct output){.path = xstrdup(is_stdout ? "the standard output" : path)};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    int fd = -1;
    if (is_stdout)
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (exists && !S_ISREG(status.st_mode))
        fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else if (exists ? access(path, W_OK) == 0 : errno == ENOENT && *path)
        fd = open_temporary(out);
    out->file = fd < 0 ? NULL : fdopen(fd, "w");
    return out->file || cannot_write(out, err);
}

enum growth output_may_grow(const struct output *out, uint64_t bytes, uint64_t max_disk,
                            struct error *err)
{
    struct stat status;
    if (fstat(fileno(out->file), &status) != 0 || !S_ISREG(status.st_mode))
        return GROWTH_ALLOWED;
    uint64_t size = (uint64_t)status.st_size + __fpending(out->file);
    if (bytes > max_disk - MIN(size, max_disk)) {
        error_set(err, "%s has reached the limit of %s; a larger --max-disk allows more", out->path,
                  size_format(max_disk).text);
        return GROWTH_PAST_CAP;
    }
    struct disk_space space = disk_space(fileno(out->file));
    uint64_t allocated = roundup((uint64_t)status.st_size, space.block_size);
    if (size + bytes <= allocated || size + bytes - allocated <= space.room)
        return GROWTH_ALLOWED;
    disk_refuse(&space, out->path, bytes, err);
    return GROWTH_PAST_RESERVE;
}

bool output_write(struct output *out, const void *bytes, size_t size, struct error *err)
{
    if (fwrite(bytes, 1, size, out->file) != size || fflush(out->file) != 0)
        return cannot_write(out, err);
    return true;
}

bool output_publish(struct output *out, struct error *err)
{
    if (fflush(out->file) != 0 || ferror(out->file))
        return cannot_write(out, err);
    if (out->temporary && rename(out->temporary, out->destination) != 0)
        return cannot_write(out, err);
    set_temporary(out, NULL);
    return true;
}

void output_release(struct output *out)
{
    file_release(&out->file);
    if (out->temporary)
        unlink(out->temporary);
    set_temporary(out, NULL);
    free(out->destination);
    free(out->path);
    *out = (struct output){0};
}

char *folder_prepare(const char *path, struct error *err)
{
    int failure = 0;
    for (size_t length = 1; length <= strlen(path); length++) {
        if (path[length] && path[length] != '/')
            continue;
        AUTO(heap_release) char *part = xasprintf("%.*s", (int)length, path);
        if (mkdir(part, 0700) != 0 && errno != EEXIST && !failure)
            failure = errno;
    }
    AUTO(heap_release) char *inside = xasprintf("%s/.", path);
    char *absolute = access(inside, W_OK) == 0 ? realpath(path, NULL) : NULL;
    if (!absolute)
        error_set(err, "cannot write in %s: %s; choose another folder with -o", path,
                  strerror(failure ? failure : errno));
    return absolute;
}

char *path_with_extension(const char *path, const char *extension)
{
    const char *name = path_file_name(path), *dot = strrchr(name, '.');
    size_t stem = dot && dot > name ? (size_t)(dot - path) : strlen(path);
    return xasprintf("%.*s%s", (int)stem, path, extension);
}

bool path_same_file(const char *left, const char *right)
{
    struct stat a, b;
    return stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}
