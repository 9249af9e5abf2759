#include "analysis/call_tree.h"

#include <string.h>

#include "base/alloc.h"
#include "capture/continuation.h"

uint32_t *methods_add_frames(struct methods *methods, const struct tables *tables)
{
    uint32_t *ids = xcalloc(tables->frames.count, sizeof *ids);
    for (uint32_t id = 0; id < tables->frames.count; id++) {
        struct frame frame = tables_frame(tables, id);
        struct method method = {
            .name = tables_string(tables, frame.name),
            .module = tables_string(tables, frame.module),
            .managed = frame.kind == FRAME_MANAGED,
            .application = frame.application,
            .library = frame.library,
            .unnamed = frame_is_unnamed(tables, id),
            .resumes_await = resumes_await(tables_string(tables, frame.name)),
        };
        /* No valid UTF-8 holds the byte between them. */
        AUTO(heap_release) char *key = xasprintf("%s\xff%s", method.name, method.module);
        ids[id] = interner_add(&methods->keys, key);
        if (ids[id] == arrlenu(methods->all))
            arrput(methods->all, method);
    }
    return ids;
}

void methods_deinit(struct methods *methods)
{
    arrfree(methods->all);
    interner_deinit(&methods->keys);
}

void call_tree_init(struct call_tree *tree, const struct capture *capture, struct methods *methods)
{
    const struct tables *tables = &capture->tables;
    *tree = (struct call_tree){
        .capture = capture,
        .methods = methods,
        .nodes.key_size = sizeof(struct call_node),
        .node_of_stack = xcalloc(tables->stacks.count, sizeof(uint32_t)),
    };
    AUTO(heap_release) uint32_t *method_of_frame = methods_add_frames(methods, tables);
    interner_add(&tree->nodes, &(struct call_node){0});
    for (uint32_t id = 1; id < tables->stacks.count; id++) {
        struct stack_node stack = tables_stack(tables, id);
        struct call_node node = {tree->node_of_stack[stack.caller], method_of_frame[stack.frame]};
        tree->node_of_stack[id] = interner_add(&tree->nodes, &node);
    }
}

void call_tree_deinit(struct call_tree *tree)
{
    interner_deinit(&tree->nodes);
    free(tree->node_of_stack);
}

uint64_t *call_tree_samples(const struct call_tree *tree, enum time_mode mode)
{
    uint64_t *samples = xcalloc(tree->nodes.count, sizeof *samples);
    ARRAY_EACH (thread, tree->capture->threads)
        ARRAY_EACH (sample, thread->samples)
            samples[tree->node_of_stack[sample->stack]] += sample_weight(sample, mode);
    return samples;
}

static int site_rank(const struct method *method)
{
    if (method->application)
        return 3;
    return method->library ? 2 : method->managed;
}

uint32_t *call_tree_sites(const struct call_tree *tree)
{
    const struct method *all = tree->methods->all;
    uint32_t *sites = xcalloc(tree->nodes.count, sizeof *sites);
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        struct call_node node = call_tree_node(tree, id);
        uint32_t outer = sites[node.caller];
        const struct method *method = &all[node.method];
        bool takes_over = method->resumes_await || site_rank(method) >= site_rank(&all[outer]);
        sites[id] = takes_over ? node.method : outer;
    }
    return sites;
}

struct subtree {
    uint64_t samples;
    uint32_t first_callee, next_sibling; /* 0: none */
};

struct method_time *call_tree_method_times(const struct call_tree *tree, enum time_mode mode)
{
    struct method_time *times = NULL;
    for (uint32_t method = 0; method < arrlenu(tree->methods->all); method++)
        arrput(times, (struct method_time){.method = method});

    AUTO(heap_release) uint64_t *samples = call_tree_samples(tree, mode);
    AUTO(heap_release) struct subtree *subtrees = xcalloc(tree->nodes.count, sizeof *subtrees);
    times[0].self = times[0].total = samples[0];
    for (uint32_t id = tree->nodes.count - 1; id; id--) {
        struct call_node node = call_tree_node(tree, id);
        times[node.method].self += samples[id];
        subtrees[id].samples += samples[id];
        subtrees[node.caller].samples += subtrees[id].samples;
        subtrees[id].next_sibling = subtrees[node.caller].first_callee;
        subtrees[node.caller].first_callee = id;
    }

    /* Depth first, so that only a method's outermost call adds to its total. */
    AUTO(heap_release) uint32_t *open_calls = xcalloc(arrlenu(times), sizeof *open_calls);
    for (uint32_t id = subtrees[0].first_callee; id;) {
        uint32_t method = call_tree_node(tree, id).method;
        if (!open_calls[method]++)
            times[method].total += subtrees[id].samples;
        uint32_t next = subtrees[id].first_callee;
        for (; !next && id; id = call_tree_node(tree, id).caller) {
            open_calls[call_tree_node(tree, id).method]--;
            next = subtrees[id].next_sibling;
        }
        id = next;
    }
    return times;
}
