#include "clr/debug_files.h"

#include "base/alloc.h"
#include "base/text.h"
#include "os/files.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* A growing text. */
static char *path_by_build_id(const struct elf_image *elf)
{
    char *path = NULL;
    text_append(&path, DEBUG_FOLDER "/.build-id/");
    for (size_t i = 0; i < elf->build_id_size; i++)
        text_append(&path, "%s%02x", i == 1 ? "/" : "", elf->build_id[i]);
    text_append(&path, ".debug");
    return path;
}

/* Takes `fd`. */
static bool try_file(const struct elf_image *elf, int fd, struct symbol_file *found)
{
    struct file_memory file = file_memory_over(fd);
    *found = (struct symbol_file){fd, fd < 0 ? NULL : elf_file_functions(elf, &file.memory)};
    if (!found->functions)
        fd_release(&found->fd);
    return found->functions != NULL;
}

struct symbol_file symbol_file_find(const struct target *target, const struct elf_image *elf,
                                    const char *path)
{
    /* dotnet-symbol and a Native AOT build write the first of these beside the library. */
    static const struct {
        const char *before, *after;
    } places[] = {{"", ""}, {"", ".dbg"}, {"", ".debug"}, {DEBUG_FOLDER, ".debug"}};
    struct symbol_file found = {.fd = -1};
    if (!elf->build_id_address)
        return found;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO(heap_release)
        char *place = xasprintf("%s%s%s", places[i].before, path, places[i].after);
        if (try_file(elf, target_open_file(target, place), &found))
            return found;
    }
    AUTO(array_release) char *by_id = path_by_build_id(elf);
    if (try_file(elf, target_open_file(target, by_id), &found))
        return found;
    AUTO(fd_release) int ours = path_resolve(by_id);
    try_file(elf, file_open_if_regular(ours), &found);
    return found;
}
