#include "watch/file_list.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/clock.h"

#define LOCK_PATIENCE (30 * SECOND)
#define LINE_FORMAT "{ss ss sI sI sI sI}"

static const char *const role_names[] = {
    [FILE_FIRST] = "first",   [FILE_REPEAT] = "repeat",         [FILE_REQUESTED] = "requested",
    [FILE_ENDING] = "ending", [FILE_UNFINISHED] = "unfinished",
};

static uint64_t modified_ns(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * SECOND + (uint64_t)status->st_mtim.tv_nsec;
}

static bool is_ours(const struct file_list *list, const struct listed_file *file)
{
    struct stat status;
    if (!file->name || strchr(file->name, '/') ||
        fstatat(list->folder, file->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (!S_ISREG(status.st_mode) || status.st_uid != list->owner)
        return false;
    return file->role == FILE_UNFINISHED ||
           ((uint64_t)status.st_size == file->size && modified_ns(&status) == file->modified_ns);
}

static void write_line(const struct listed_file *file, FILE *out)
{
    json_auto_t *line =
        json_pack(LINE_FORMAT, "name", file->name, "role", role_names[file->role], "size",
                  (json_int_t)file->size, "modified_ns", (json_int_t)file->modified_ns, "incident",
                  (json_int_t)file->incident, "last_seen_ns", (json_int_t)file->last_seen_ns);
    json_dumpf(line, out, JSON_COMPACT);
    fputc('\n', out);
}

/* A line that cannot be read is passed over, so its file is never deleted. */
static void read_line(struct file_list *list, const char *text)
{
    json_auto_t *line = json_loads(text, 0, NULL);
    const char *name, *role;
    json_int_t size, modified, incident, last_seen;
    if (json_unpack(line, LINE_FORMAT, "name", &name, "role", &role, "size", &size, "modified_ns",
                    &modified, "incident", &incident, "last_seen_ns", &last_seen) != 0)
        return;
    for (size_t i = 0; i < COUNT_OF(role_names); i++)
        if (strcmp(role, role_names[i]) == 0)
            arrput(list->files, ((struct listed_file){xstrdup(name), (enum file_role)i,
                                                      (uint64_t)size, (uint64_t)modified,
                                                      (uint64_t)incident, (uint64_t)last_seen}));
}

static void forget_all(struct file_list *list)
{
    ARRAY_EACH (file, list->files)
        free(file->name);
    arrfree(list->files);
}

/* Whoever held the lock before may have replaced the list, so it is opened anew for each try. */
static FILE *open_locked(const struct file_list *list, struct error *err)
{
    uint64_t deadline = clock_now() + LOCK_PATIENCE;
    for (; clock_now() < deadline; clock_sleep_until(clock_now() + 20 * MILLISECOND)) {
        int flags = O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
        int fd = openat(list->folder, list->name, flags, 0600);
        FILE *stored = fd < 0 ? NULL : fdopen(fd, "a+");
        if (!stored) {
            error_set(err, "%m");
            fd_release(&fd);
            return NULL;
        }
        /* A filesystem that has no locks gives another error. */
        bool busy = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        struct stat status;
        if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != list->owner ||
            status.st_nlink > 1) {
            error_set(err, "someone else has made it; remove it, or choose another place with -o");
            fclose(stored);
            return NULL;
        }
        if (!busy && status.st_nlink)
            return stored;
        fclose(stored);
    }
    error_set(err, "another recorder has been using it for %s",
              duration_format(LOCK_PATIENCE).text);
    return NULL;
}

static void prune(struct file_list *list)
{
    struct listed_file *left = NULL;
    ARRAY_EACH (file, list->files) {
        if (file->role == FILE_UNFINISHED)
            file_list_delete(list, file);
        if (is_ours(list, file))
            arrput(left, *file);
        else
            free(file->name);
    }
    arrfree(list->files);
    list->files = left;
}

bool file_list_open(struct file_list *list, const char *folder, uid_t owner, struct error *err)
{
    list->owner = owner;
    list->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (list->folder < 0)
        return error_errno(err, "cannot open %s", folder);
    if (list->name) {
        list->stored = open_locked(list, err);
        if (!list->stored)
            return error_wrap(err, "cannot use the list of captures %s/%s", folder, list->name);
        char line[1024] = "\n";
        while (fgets(line, sizeof line, list->stored))
            read_line(list, line);
        /* A last line that was cut short must not spoil the next. */
        if (!strchr(line, '\n'))
            fputc('\n', list->stored);
    }
    prune(list);
    return true;
}

void file_list_add(struct file_list *list, const char *name, struct listed_file file)
{
    struct stat status;
    if (fstatat(list->folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    file.name = xstrdup(name);
    file.size = (uint64_t)status.st_size;
    file.modified_ns = modified_ns(&status);
    arrput(list->files, file);
    if (list->stored) {
        write_line(&file, list->stored);
        fflush(list->stored);
    }
}

bool file_list_delete(struct file_list *list, struct listed_file *file)
{
    if (!is_ours(list, file) || unlinkat(list->folder, file->name, 0) != 0)
        return false;
    free(file->name);
    file->name = NULL;
    return true;
}

/* If this fails the old list stays, which has every file too, beside some that are gone. */
static void rewrite(const struct file_list *list)
{
    AUTO(heap_release) char *name = xasprintf("%s.new", list->name);
    unlinkat(list->folder, name, 0);
    int fd = openat(list->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out) {
        fd_release(&fd);
        return;
    }
    ARRAY_EACH (file, list->files)
        write_line(file, out);
    bool written = fflush(out) == 0 && !ferror(out) && fsync(fd) == 0;
    if (fclose(out) != 0 || !written || renameat(list->folder, name, list->folder, list->name) != 0)
        unlinkat(list->folder, name, 0);
}

void file_list_close(struct file_list *list)
{
    prune(list);
    if (list->stored) {
        if (list->files)
            rewrite(list);
        else
            unlinkat(list->folder, list->name, 0);
        /* A child that was forked meanwhile shares the lock, and would hold on to it. */
        flock(fileno(list->stored), LOCK_UN);
        file_release(&list->stored);
        forget_all(list);
    }
    fd_release(&list->folder);
}

void file_list_deinit(struct file_list *list)
{
    forget_all(list);
    free(list->name);
}
