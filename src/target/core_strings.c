/* The kernel leaves them at the top of the first thread's stack. From low addresses to high:
 *
 *   argc, the pointers to the arguments, 0, the pointers to the variables, 0, the auxiliary vector,
 *   padding, and the 16 bytes to which AT_RANDOM points.
 *
 * So the vector is sought below those bytes, and the two lists are read backwards from it. */
#include "target/core_strings.h"

#include <elf.h>

#include "base/alloc.h"

enum { WORD = 8, LONGEST_SEARCH = 4096, MOST_STRINGS = 4096, LONGEST_STRING = 4096 };

/* An array of pointers in the process. */
struct pointers {
    uint64_t start, end;
};

static uint64_t find_auxiliary_vector(struct core_file *core)
{
    uint64_t random = core_auxiliary(core, AT_RANDOM), index = 0;
    if (!random)
        return 0;
    while (core->auxiliary[index].type != AT_RANDOM)
        index++;
    for (uint64_t below = 2 * WORD; below < LONGEST_SEARCH; below += WORD) {
        uint64_t entry = random / WORD * WORD - below;
        if (memory_u64(&core->memory, entry) == AT_RANDOM &&
            memory_u64(&core->memory, entry + WORD) == random)
            return entry - index * sizeof *core->auxiliary;
    }
    return 0;
}

/* The list that ends before `address`. A count or a 0 comes before it, and unsetenv leaves further
 * zeros after it. */
static struct pointers list_before(struct memory *memory, uint64_t address)
{
    struct pointers list = {.end = address};
    for (int i = 0; i < MOST_STRINGS && !memory_u64(memory, list.end - WORD); i++)
        list.end -= WORD;
    list.start = list.end;
    for (int i = 0; i < MOST_STRINGS && memory_u64(memory, list.start - WORD) > MOST_STRINGS; i++)
        list.start -= WORD;
    return list;
}

static bool follows_its_count(struct memory *memory, struct pointers list)
{
    return memory_u64(memory, list.start - WORD) == (list.end - list.start) / WORD;
}

static char **read_strings(struct memory *memory, struct pointers list)
{
    char **strings = NULL;
    for (uint64_t at = list.start; at != list.end; at += WORD) {
        char text[LONGEST_STRING];
        if (!memory_string(memory, memory_u64(memory, at), text, sizeof text))
            break;
        arrput(strings, xstrdup(text));
    }
    return strings;
}

char **core_command(struct core_file *core)
{
    struct memory *memory = &core->memory;
    uint64_t vector = find_auxiliary_vector(core);
    if (!vector)
        return NULL;
    struct pointers list = list_before(memory, vector);
    if (!follows_its_count(memory, list))
        list = list_before(memory, list.start);
    return follows_its_count(memory, list) ? read_strings(memory, list) : NULL;
}

char **core_environment(struct core_file *core)
{
    struct memory *memory = &core->memory;
    uint64_t vector = find_auxiliary_vector(core);
    if (!vector)
        return NULL;
    struct pointers list = list_before(memory, vector);
    /* An empty environment leaves the arguments last. */
    return follows_its_count(memory, list) ? NULL : read_strings(memory, list);
}
