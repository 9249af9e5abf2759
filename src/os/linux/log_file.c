#include "os/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "os/clock.h"

enum { BLOCK_SIZE = 16 << 10, FINGERPRINT_SIZE = 256, LARGEST_BACKLOG = 64 << 20 };

/* A writer goes on with a rotated file until it is told to open the new one. */
#define ROTATED_PATIENCE (60 * SECOND)

struct opened {
    int fd;
    dev_t device;
    ino_t inode;
    off_t offset;
    /* What precedes `offset`. If that changes, the file was truncated and has grown again. */
    uint8_t fingerprint[FINGERPRINT_SIZE];
    size_t fingerprint_size;
    struct lines lines;
    uint64_t active_at;
};

struct log_file {
    const char *path;
    struct opened current, rotated;
    int trouble;
};

static const struct opened none = {.fd = -1};

static void close_file(struct opened *file)
{
    fd_release(&file->fd);
    lines_deinit(&file->lines);
    *file = none;
}

static size_t read_fingerprint(const struct opened *file, uint8_t *into)
{
    off_t size = MIN(file->offset, FINGERPRINT_SIZE);
    ssize_t got = pread(file->fd, into, (size_t)size, file->offset - size);
    return (size_t)MAX(got, 0);
}

static void jump(struct opened *file, off_t offset)
{
    lines_deinit(&file->lines);
    uint8_t start[2];
    if (offset && pread(file->fd, start, sizeof start, 0) == sizeof start)
        lines_recognise(&file->lines, start, sizeof start);
    file->offset = offset;
    file->fingerprint_size = read_fingerprint(file, file->fingerprint);
}

static bool is_file(const struct opened *file, const struct stat *status)
{
    return file->fd >= 0 && file->device == status->st_dev && file->inode == status->st_ino;
}

/* Makes `current` the file that has the path now. Returns an errno value, or 0. */
static int follow_path(struct log_file *log)
{
    struct stat status;
    if (stat(log->path, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
    if (is_file(&log->current, &status))
        return 0;
    struct opened next = log->rotated;
    if (!is_file(&log->rotated, &status)) {
        int fd = open(log->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (fd < 0)
            return errno;
        fstat(fd, &status);
        next = (struct opened){.fd = fd, .device = status.st_dev, .inode = status.st_ino};
        close_file(&log->rotated);
    }
    log->rotated = log->current;
    log->rotated.active_at = clock_now();
    log->current = next;
    return 0;
}

static const char *describe_trouble(int trouble)
{
    if (trouble == ENOENT)
        return "its folder does not exist";
    return trouble == ESPIPE ? "it is not a regular file" : strerror(trouble);
}

struct log_file *log_file_open(const char *path, struct error *err)
{
    struct log_file log = {.path = path, .current = none, .rotated = none};
    log.trouble = follow_path(&log);
    AUTO(heap_release) char *folder = xasprintf("%.*s.", (int)(path_file_name(path) - path), path);
    if (log.trouble && (log.trouble != ENOENT || access(folder, X_OK) != 0)) {
        error_set(err, "cannot read %s: %s", path, describe_trouble(log.trouble));
        return NULL;
    }
    if (log.current.fd >= 0)
        jump(&log.current, lseek(log.current.fd, 0, SEEK_END));
    return memcpy(xcalloc(1, sizeof log), &log, sizeof log);
}

void log_file_close(struct log_file *log)
{
    close_file(&log->current);
    close_file(&log->rotated);
    free(log);
}

static void remember(struct opened *file, const uint8_t *block, size_t size)
{
    size_t added = MIN(size, FINGERPRINT_SIZE);
    size_t kept = MIN(file->fingerprint_size, FINGERPRINT_SIZE - added);
    memmove(file->fingerprint, file->fingerprint + file->fingerprint_size - kept, kept);
    memcpy(file->fingerprint + kept, block + size - added, added);
    file->fingerprint_size = kept + added;
}

static uint64_t read_file(struct opened *file, uint64_t deadline, struct line_sink *sink)
{
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return 0;
    uint8_t block[BLOCK_SIZE];
    if (read_fingerprint(file, block) != file->fingerprint_size ||
        memcmp(block, file->fingerprint, file->fingerprint_size) != 0)
        jump(file, 0);
    /* After a truncation, a writer that does not append leaves a hole. */
    off_t data = file->offset < status.st_size ? lseek(file->fd, file->offset, SEEK_DATA) : 0;
    if (data > file->offset)
        jump(file, data);
    off_t backlog = status.st_size - file->offset;
    if (backlog > LARGEST_BACKLOG)
        jump(file, status.st_size);
    for (ssize_t got; (got = pread(file->fd, block, sizeof block, file->offset)) > 0;) {
        file->offset += got;
        remember(file, block, (size_t)got);
        lines_feed(&file->lines, block, (size_t)got, sink);
        file->active_at = clock_now();
        if (file->active_at > deadline)
            break;
    }
    return backlog > LARGEST_BACKLOG ? (uint64_t)backlog : 0;
}

uint64_t log_file_read(struct log_file *log, uint64_t deadline, struct line_sink *sink)
{
    log->trouble = follow_path(log);
    uint64_t skipped = read_file(&log->rotated, deadline, sink);
    if (log->rotated.fd >= 0 && clock_now() > log->rotated.active_at + ROTATED_PATIENCE)
        close_file(&log->rotated);
    return skipped + read_file(&log->current, deadline, sink);
}

int log_file_trouble(const struct log_file *log)
{
    return log->trouble;
}
