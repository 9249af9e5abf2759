/* A capture's stacks as the viewers that know only names see them: frames with one name, which
 * differ in line, signature or generic arguments, are one method. */
#pragma once
#include "capture/capture.h"

struct method_stacks {
    struct interner names; /* string ids; a method is an index here */
    struct interner nodes; /* struct stack_node, with a method for its frame; 0 is the root */
    uint32_t *frame_of;    /* for each method, the first frame that named it */
    uint32_t *node_of;     /* for each stack of the capture; never 0 */
    const struct tables *tables;
};

void method_stacks_init(struct method_stacks *methods, const struct tables *tables);
void method_stacks_deinit(struct method_stacks *methods);

/* Never empty. */
const char *method_name(const struct method_stacks *methods, uint32_t method);

static inline struct stack_node method_node(const struct method_stacks *methods, uint32_t node)
{
    return *(const struct stack_node *)interner_key(&methods->nodes, node);
}

/* Replaces the contents of the growing array `*path` with the node's methods, leaf first. */
void method_path(const struct method_stacks *methods, uint32_t node, uint32_t **path);

/* A heap array that holds, for each node, the length of its path as text: the `spellings` of its
 * methods, and one byte after each. */
double *method_path_lengths(const struct method_stacks *methods, char *const *spellings);

/* A heap string such as "worker (tid 12)"; it names the process if the capture has several. */
char *thread_title(const struct capture *capture, const struct capture_thread *thread);
