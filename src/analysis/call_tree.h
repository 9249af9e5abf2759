/* Stacks by method. Frames with one name and module, which differ in line, signature or generic
 * arguments, are one method. */
#pragma once
#include "capture/capture.h"

/* The strings belong to the capture in which the method was first seen. */
struct method {
    const char *name, *module;
    bool managed, application, library;
    bool unnamed;       /* native, and known only by its address */
    bool resumes_await; /* see capture/continuation.h */
};

/* Gives a method the same id in every capture that is added. Zero it to start. */
struct methods {
    struct method *all; /* growing array; id 0 is the empty frame's */
    struct interner keys;
};

/* A heap array with the method of each frame in `tables`, which must outlive `methods`. */
uint32_t *methods_add_frames(struct methods *methods, const struct tables *tables);
void methods_deinit(struct methods *methods);

/* Node 0 is the root, which has no method. A node's id is larger than its caller's. */
struct call_node {
    uint32_t caller, method;
};

struct call_tree {
    const struct capture *capture;
    const struct methods *methods;
    struct interner nodes;
    uint32_t *node_of_stack;
};

void call_tree_init(struct call_tree *tree, const struct capture *capture, struct methods *methods);
void call_tree_deinit(struct call_tree *tree);

static inline struct call_node call_tree_node(const struct call_tree *tree, uint32_t id)
{
    return *(const struct call_node *)interner_key(&tree->nodes, id);
}

/* A heap array with the number of samples that end at each node. */
uint64_t *call_tree_samples(const struct call_tree *tree, enum time_mode mode);

/* A heap array with the method that best says where each node is: the application's innermost,
 * or else a package's, or else the innermost managed one, or else the node's own. Methods below the
 * resumption of an await do not count. */
uint32_t *call_tree_sites(const struct call_tree *tree);

/* In samples. `total` counts a sample once, however often the method is on its stack. */
struct method_time {
    uint32_t method;
    uint64_t self, total;
};

/* A growing array with an entry for each method, by id. */
struct method_time *call_tree_method_times(const struct call_tree *tree, enum time_mode mode);
