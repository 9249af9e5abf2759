/* Asks clr/names.h about a live process's types, and prints an answer a line.
 * Usage: type_probe PID QUESTION...
 *   name TABLE | core NAME | field TABLE NAME | static TABLE NAME
 * A TABLE is a MethodTable's address in hex. `static` answers with the type of the object. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "clr/names.h"

static void print_type(struct names *names, uint64_t method_table)
{
    AUTO(heap_release) char *name = names_type(names, method_table);
    puts(name ? name : "none");
}

/* Returns how many words the question had. */
static int answer(struct clr *clr, struct names *names, char **words)
{
    uint64_t table = strtoull(words[1], NULL, 16);
    uint32_t offset;
    if (strcmp(words[0], "name") == 0) {
        print_type(names, table);
        return 2;
    }
    if (strcmp(words[0], "core") == 0) {
        printf("%" PRIx64 "\n", names_core_type(names, words[1]));
        return 2;
    }
    if (strcmp(words[0], "static") == 0)
        print_type(names, memory_u64(clr->memory, names_static_object(names, table, words[2])));
    else if (names_field_offset(names, table, words[2], &offset))
        printf("%u\n", offset);
    else
        puts("none");
    return 3;
}

int main(int count, char **words)
{
    struct attach_failure failure;
    AUTO(clr_release) struct clr *clr = clr_attach(atoi(words[1]), &failure);
    if (!clr) {
        fprintf(stderr, "%s\n", failure.error.message);
        return 1;
    }
    struct names *names = names_create(clr);
    for (int at = 2; at < count;)
        at += answer(clr, names, words + at);
    names_destroy(names);
    return 0;
}
