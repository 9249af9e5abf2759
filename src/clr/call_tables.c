/* The tables are found by their shape among an ELF image's relocations, or a PE image's constants:
 * a long run of {name, function} pairs with nothing between them. */
#include "clr/call_tables.h"

#include <elf.h>
#include <string.h>

#include "base/alloc.h"

enum { SHORTEST_RUN = 16, MOST_RELOCATIONS = 1 << 18, MOST_CONSTANT_BYTES = 8 << 20 };

/* More than the longest table has. All at once would cost more in page faults than in reading. */
enum { RELOCATIONS_AT_A_TIME = 4096 };

static int by_start(const void *left, const void *right)
{
    return ORDER(((const struct named_function *)left)->start,
                 ((const struct named_function *)right)->start);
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

/* Returns how many it is done with. A run that may go on past them is left for the next call, which
 * then starts with it. */
static size_t find_entries(const struct elf_image *elf, const Elf64_Rela *all, size_t count,
                           struct named_function **entries)
{
    for (size_t first = 0, end; first < count; first = MAX(end, first + 1)) {
        for (end = first;
             end + 1 < count && is_pair(elf, all + end) &&
             all[end].r_offset == all[first].r_offset + (end - first) * elf->arch->pointer_size;)
            end += 2;
        if (first && end + 1 >= count)
            return first;
        if (end - first < 2 * SHORTEST_RUN ||
            !is_identifier(elf->memory, elf->bias + (uint64_t)all[first].r_addend))
            continue;
        for (size_t i = first; i < end; i += 2)
            arrput(*entries,
                   ((struct named_function){.start = elf->bias + (uint64_t)all[i + 1].r_addend,
                                            .name = elf->bias + (uint64_t)all[i].r_addend}));
    }
    return count;
}

static struct named_function *entries_of_elf(const struct elf_image *elf)
{
    AUTO(heap_release) Elf64_Rela *piece = xrealloc(NULL, RELOCATIONS_AT_A_TIME * sizeof *piece);
    size_t total =
        MIN((elf->relocations.end - elf->relocations.start) / sizeof *piece, MOST_RELOCATIONS);
    struct named_function *entries = NULL;
    for (size_t done = 0; elf->arch && done < total;) {
        size_t count = MIN(total - done, RELOCATIONS_AT_A_TIME);
        if (!memory_read(elf->memory, elf->relocations.start + done * sizeof *piece, piece,
                         count * sizeof *piece))
            break;
        done += find_entries(elf, piece, count, &entries);
    }
    return entries;
}

static struct named_function *entries_of_pe(const struct pe_module *pe)
{
    size_t size = MIN(pe->constants.end - pe->constants.start, MOST_CONSTANT_BYTES);
    AUTO(array_release) uint64_t *words = memory_pointers(pe->memory, pe->constants.start, size);
    struct named_function *entries = NULL;
    for (size_t first = 0, end, count = arrlenu(words); first < count;
         first = MAX(end, first + 1)) {
        for (end = first; end + 1 < count && range_holds(pe->constants, words[end]) &&
                          range_holds(pe->code, words[end + 1]);)
            end += 2;
        if (end - first < 2 * SHORTEST_RUN || !is_identifier(pe->memory, words[first]))
            continue;
        for (size_t i = first; i < end; i += 2)
            arrput(entries, ((struct named_function){.start = words[i + 1], .name = words[i]}));
    }
    return entries;
}

void call_tables_read(const struct native_image *runtime, struct named_function **functions)
{
    AUTO(array_release)
    struct named_function *entries =
        runtime->is_pe ? entries_of_pe(&runtime->pe) : entries_of_elf(&runtime->elf);
    ARRAY_SORT(entries, by_start);
    /* The linker folds identical functions into one, which then has no one name. */
    for (size_t i = 0, count = arrlenu(entries); i < count; i++)
        if ((i == 0 || entries[i - 1].start != entries[i].start) &&
            (i + 1 == count || entries[i + 1].start != entries[i].start))
            arrput(*functions, entries[i]);
}
