#include "export/methods.h"

#include <string.h>

#include "base/alloc.h"

static uint32_t add_node(struct method_stacks *methods, uint32_t caller, uint32_t frame)
{
    uint32_t name = tables_frame(methods->tables, frame).name;
    uint32_t method = interner_add(&methods->names, &name);
    if (method == arrlenu(methods->frame_of))
        arrput(methods->frame_of, frame);
    return interner_add(&methods->nodes, &(struct stack_node){caller, method});
}

void method_stacks_init(struct method_stacks *methods, const struct tables *tables)
{
    *methods = (struct method_stacks){
        .names.key_size = sizeof(uint32_t),
        .nodes.key_size = sizeof(struct stack_node),
        .node_of = xcalloc(tables->stacks.count, sizeof(uint32_t)),
        .tables = tables,
    };
    interner_add(&methods->nodes, &(struct stack_node){UINT32_MAX, UINT32_MAX});
    for (uint32_t stack = 1; stack < tables->stacks.count; stack++) {
        struct stack_node node = tables_stack(tables, stack);
        methods->node_of[stack] = add_node(methods, methods->node_of[node.caller], node.frame);
    }
    /* A sample with no stack still counts, as one frame with no name. */
    methods->node_of[0] = add_node(methods, 0, 0);
}

void method_stacks_deinit(struct method_stacks *methods)
{
    interner_deinit(&methods->names);
    interner_deinit(&methods->nodes);
    arrfree(methods->frame_of);
    free(methods->node_of);
}

const char *method_name(const struct method_stacks *methods, uint32_t method)
{
    const char *name = tables_frame_name(methods->tables, methods->frame_of[method]);
    return *name ? name : FRAME_UNKNOWN;
}

void method_path(const struct method_stacks *methods, uint32_t node, uint32_t **path)
{
    ARRAY_CLEAR(*path);
    for (; node; node = method_node(methods, node).caller)
        arrput(*path, method_node(methods, node).frame);
}

double *method_path_lengths(const struct method_stacks *methods, char *const *spellings)
{
    AUTO(array_release) size_t *own = NULL;
    ARRAY_EACH (spelling, spellings)
        arrput(own, strlen(*spelling) + 1);
    double *lengths = xcalloc(methods->nodes.count, sizeof *lengths);
    for (uint32_t id = 1; own && id < methods->nodes.count; id++) {
        struct stack_node node = method_node(methods, id);
        lengths[id] = lengths[node.caller] + (double)own[node.frame];
    }
    return lengths;
}

char *thread_title(const struct capture *capture, const struct capture_thread *thread)
{
    const struct thread_info *info = &thread->info;
    const char *name = info->name ? tables_string(&capture->tables, info->name) : "thread";
    if (arrlenu(capture->processes) > 1)
        return xasprintf("%s (pid %u, tid %u)", name, info->pid, info->tid);
    return xasprintf("%s (tid %u)", name, info->tid);
}
