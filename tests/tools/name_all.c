/* Names every method that a live process has compiled or prepared, in random order, as a long
 * capture comes to. Prints "METHODS UNNAMED NANOSECONDS".
 * Finding them takes minutes in a large process with ReadyToRun code; that time is not counted.
 * Usage: name_all PID */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "clr/names.h"
#include "os/clock.h"

enum { CODE_ALIGNMENT = 16 };

static struct managed_code *find_methods(struct clr *clr)
{
    struct managed_code *methods = NULL;
    ARRAY_EACH (mapping, clr->maps.all) {
        if (!mapping->executable || strstr(mapping->path, ".so"))
            continue;
        for (uint64_t at = mapping->start; at < mapping->end;) {
            struct managed_code code = code_map_find(&clr->code_map, at);
            bool found = code.kind == CODE_JIT || code.kind == CODE_PRECOMPILED;
            if (found && code.function.start == code.method_start)
                arrput(methods, code);
            at = MAX(at + CODE_ALIGNMENT, roundup(code.function.end, CODE_ALIGNMENT));
        }
    }
    return methods;
}

int main(int count, char **words)
{
    struct attach_failure failure;
    AUTO(clr_release) struct clr *clr = clr_attach(atoi(words[count - 1]), &failure);
    if (!clr) {
        fprintf(stderr, "%s\n", failure.error.message);
        return 1;
    }
    AUTO(array_release) struct managed_code *methods = find_methods(clr);
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables);
    size_t total = arrlenu(methods), unnamed = 0;
    uint64_t start = clock_now();
    struct names *names = names_create(clr);
    while (arrlenu(methods)) {
        size_t pick = random() % arrlenu(methods);
        struct frame frame;
        unnamed += !names_frame(names, &methods[pick], methods[pick].method_start, &tables, &frame);
        arrdelswap(methods, pick);
    }
    names_destroy(names);
    printf("%zu %zu %" PRIu64 "\n", total, unnamed, clock_now() - start);
    return 0;
}
