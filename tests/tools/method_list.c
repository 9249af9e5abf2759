/* Prints each method of some assemblies: its name in metadata, its signature, and the IL offsets at
 * which its line changes. tests/oracles/MetadataReader prints the same.
 * Usage: method_list ASSEMBLY... */
#include <fcntl.h>

#include "base/alloc.h"
#include "image/pdb.h"
#include "metadata/method_text.h"

enum { LAST_IL_OFFSET = 399 };

static struct pdb *open_pdb(const struct pe_image *image, const char *assembly)
{
    struct pe_debug_info info;
    if (!pe_debug_info(image, &info))
        return NULL;
    if (info.embedded.size)
        return pdb_open_embedded(image->memory, info.embedded, info.id);
    AUTO(heap_release) char *path = xasprintf("%.*s.pdb", (int)strlen(assembly) - 4, assembly);
    return pdb_open_file(open(path, O_RDONLY), info.id);
}

static void print_lines(struct pdb *pdb, uint32_t method)
{
    AUTO(heap_release) char *last = NULL;
    for (uint32_t offset = 0; offset <= LAST_IL_OFFSET; offset++) {
        AUTO(array_release) char *file = NULL;
        uint32_t line = pdb_line(pdb, method, offset, &file);
        if (!line)
            return;
        char *place = xasprintf("%s:%u", file, line);
        if (!last || strcmp(place, last) != 0)
            printf("%u=%s;", offset, place);
        free(last);
        last = place;
    }
}

static bool list_methods(const char *path)
{
    AUTO(fd_release) int fd = open(path, O_RDONLY);
    struct file_memory file = file_memory_over(fd);
    AUTO(cached_memory_deinit) struct cached_memory cache;
    cached_memory_init(&cache, &file.memory, 512);
    struct pe_image image;
    struct metadata metadata;
    if (!pe_open(&image, &cache.memory, 0) ||
        !metadata_open(&metadata, &cache.memory, image.metadata))
        return false;
    AUTO(pdb_release) struct pdb *pdb = open_pdb(&image, path);
    for (uint32_t method = 1; method <= metadata.tables[TABLE_METHOD_DEF].count; method++) {
        AUTO(method_text_release) struct method_text text = {0};
        uint32_t type = metadata_method_owner(&metadata, method);
        if (!method_text_read(&metadata, type, method, NULL, &text))
            return false;
        printf("%s\t%s\t", text.metadata_name ? text.metadata_name : text.name,
               text.signature ? text.signature : "");
        if (pdb)
            print_lines(pdb, method);
        putchar('\n');
    }
    return true;
}

int main(int count, char **paths)
{
    for (int i = 1; i < count; i++) {
        if (!list_methods(paths[i])) {
            fprintf(stderr, "cannot read %s\n", paths[i]);
            return 1;
        }
    }
    return 0;
}
