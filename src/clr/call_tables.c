/* The tables are found by their shape among the image's relocations: a long run of
 * {name, function} pairs with nothing between them. */
#include "clr/call_tables.h"

#include <elf.h>
#include <string.h>

#include "base/alloc.h"

enum { SHORTEST_RUN = 16, MOST_RELOCATIONS = 1 << 18 };

static int by_start(const void *left, const void *right)
{
    return ORDER(((const struct elf_function *)left)->start,
                 ((const struct elf_function *)right)->start);
}

static bool is_pair(const struct elf_image *elf, const Elf64_Rela *pair)
{
    return ELF64_R_TYPE(pair[0].r_info) == elf->arch->elf_relative_relocation &&
           ELF64_R_TYPE(pair[1].r_info) == elf->arch->elf_relative_relocation &&
           pair[1].r_offset == pair[0].r_offset + elf->arch->pointer_size &&
           !range_holds(elf->code, elf->bias + (uint64_t)pair[0].r_addend) &&
           range_holds(elf->code, elf->bias + (uint64_t)pair[1].r_addend);
}

static bool is_identifier(struct memory *memory, uint64_t address)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    char name[128];
    memory_string(memory, address, name, sizeof name);
    return strlen(name) > 2 && !name[strspn(name, letters)];
}

static struct elf_function *find_entries(const struct elf_image *elf, const Elf64_Rela *all,
                                         size_t count)
{
    struct elf_function *entries = NULL;
    for (size_t first = 0, end; elf->arch && first < count; first = MAX(end, first + 1)) {
        for (end = first;
             end + 1 < count && is_pair(elf, all + end) &&
             all[end].r_offset == all[first].r_offset + (end - first) * elf->arch->pointer_size;)
            end += 2;
        if (end - first < 2 * SHORTEST_RUN ||
            !is_identifier(elf->memory, elf->bias + (uint64_t)all[first].r_addend))
            continue;
        for (size_t i = first; i < end; i += 2)
            arrput(entries,
                   ((struct elf_function){.start = elf->bias + (uint64_t)all[i + 1].r_addend,
                                          .name = elf->bias + (uint64_t)all[i].r_addend}));
    }
    return entries;
}

void call_tables_read(const struct elf_image *runtime, struct elf_function **functions)
{
    size_t size = MIN(runtime->relocations.end - runtime->relocations.start,
                      MOST_RELOCATIONS * sizeof(Elf64_Rela));
    AUTO(heap_release) Elf64_Rela *relocations = xrealloc(NULL, size);
    size = runtime->memory->read(runtime->memory, runtime->relocations.start, relocations, size);
    AUTO(array_release)
    struct elf_function *entries = find_entries(runtime, relocations, size / sizeof *relocations);
    ARRAY_SORT(entries, by_start);
    /* The linker folds identical functions into one, which then has no one name. */
    for (size_t i = 0, count = arrlenu(entries); i < count; i++)
        if ((i == 0 || entries[i - 1].start != entries[i].start) &&
            (i + 1 == count || entries[i + 1].start != entries[i].start))
            arrput(*functions, entries[i]);
}
