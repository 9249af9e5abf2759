/* One line for each distinct stack: "root;...;leaf COUNT". It counts samples, or bytes. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "export/export.h"
#include "export/methods.h"
#include "os/process.h"

/* The format has no quoting, so a name must hold no separator. */
static char *plain_name(const char *name)
{
    char *plain = text_escape(name);
    for (char *at = plain; (at = strchr(at, ';'));)
        *at = ':';
    return plain;
}

static char **plain_names(const struct method_stacks *methods)
{
    char **names = NULL;
    for (uint32_t method = 0; method < methods->names.count; method++)
        arrput(names, plain_name(method_name(methods, method)));
    return names;
}

static uint64_t *count_by_node(const struct method_stacks *methods, const struct capture *capture,
                               enum time_mode mode)
{
    uint64_t *counts = xcalloc(methods->nodes.count, sizeof *counts);
    ARRAY_EACH (thread, capture->threads) {
        ARRAY_EACH (sample, thread->samples)
            counts[methods->node_of[sample->stack]] += sample_weight(sample, mode);
        const struct allocation *allocations = counted_allocations(thread, mode);
        ARRAY_EACH (allocation, allocations)
            counts[methods->node_of[allocation->typed_stack]] += allocation->bytes;
    }
    return counts;
}

void export_collapsed(const struct capture *capture, enum time_mode mode, FILE *out)
{
    AUTO(method_stacks_deinit) struct method_stacks methods;
    method_stacks_init(&methods, &capture->tables);
    AUTO(strings_release) char **names = plain_names(&methods);
    AUTO(heap_release) uint64_t *counts = count_by_node(&methods, capture, mode);
    AUTO(array_release) uint32_t *path = NULL;
    for (uint32_t node = 1; node < methods.nodes.count && !ferror(out); node++) {
        if (!counts[node])
            continue;
        method_path(&methods, node, &path);
        while (arrlenu(path)) {
            fputs(names[arrpop(path)], out);
            fputc(arrlenu(path) ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", counts[node]);
    }
}

double export_collapsed_size(const struct capture *capture, enum time_mode mode)
{
    AUTO(method_stacks_deinit) struct method_stacks methods;
    method_stacks_init(&methods, &capture->tables);
    AUTO(strings_release) char **names = plain_names(&methods);
    AUTO(heap_release) uint64_t *counts = count_by_node(&methods, capture, mode);
    AUTO(heap_release) double *lengths = method_path_lengths(&methods, names);
    double size = 0;
    for (uint32_t node = 1; node < methods.nodes.count; node++)
        if (counts[node])
            size += lengths[node];
    return size;
}
