#include "watch/file_list.h"

#include <jansson.h>
#include <string.h>

#include "base/alloc.h"

#define LINE_FORMAT "{ss ss sI sI sI sI}"

static const char *const role_names[] = {
    [FILE_FIRST] = "first",   [FILE_REPEAT] = "repeat",         [FILE_REQUESTED] = "requested",
    [FILE_ENDING] = "ending", [FILE_UNFINISHED] = "unfinished",
};

static bool is_ours(const struct file_list *list, const struct listed_file *file)
{
    struct own_file found;
    if (!file->name || !own_folder_find(&list->folder, file->name, &found))
        return false;
    return file->role == FILE_UNFINISHED ||
           (found.size == file->size && found.modified_ns == file->modified_ns);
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

bool file_list_open(struct file_list *list, const char *folder, FILE *sample, struct error *err)
{
    if (!own_folder_open(&list->folder, folder, sample, err))
        return false;
    if (list->name) {
        list->stored = own_folder_lock(&list->folder, list->name, err);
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
    struct own_file found;
    if (!own_folder_find(&list->folder, name, &found))
        return;
    file.name = xstrdup(name);
    file.size = found.size;
    file.modified_ns = found.modified_ns;
    arrput(list->files, file);
    if (list->stored) {
        write_line(&file, list->stored);
        fflush(list->stored);
    }
}

bool file_list_delete(struct file_list *list, struct listed_file *file)
{
    if (!is_ours(list, file) || !own_folder_delete(&list->folder, file->name))
        return false;
    free(file->name);
    file->name = NULL;
    return true;
}

static void write_lines(const void *context, FILE *out)
{
    const struct file_list *list = context;
    ARRAY_EACH (file, list->files)
        write_line(file, out);
}

/* If replacing fails the old list stays, which has every file too, beside some that are gone. */
void file_list_close(struct file_list *list)
{
    prune(list);
    if (list->stored) {
        if (list->files)
            own_folder_replace(&list->folder, list->name, write_lines, list);
        else
            own_folder_delete(&list->folder, list->name);
        own_folder_unlock(&list->stored);
        forget_all(list);
    }
    fd_release(&list->folder.fd);
}

void file_list_deinit(struct file_list *list)
{
    forget_all(list);
    free(list->name);
}
