/* The objects of a heap and the references between them, in about 12 bytes an object. */
#pragma once
#include "heap/heap_walk.h"
#include "heap/references.h"
#include "heap/roots.h"
#include "memory/node_index.h"

/* Where a reference lies in its object, as a number of words. These two stand for others. */
enum { FIELD_ELEMENT = 0, FIELD_FAR = UINT8_MAX - 1, FIELD_DEPENDENT = UINT8_MAX };

/* The objects of one batch of the walk. */
struct graph_part {
    uint64_t start;
    uint32_t first_node, first_size, first_young;
    enum heap_age age;
};

struct graph {
    struct heap_walk *walk;
    struct node_index index;
    struct roots roots;
    uint32_t node_count, edge_count;

    /* By node. A node's edges end where the next one's begin. */
    uint16_t *types;
    uint32_t *first_edges;

    /* By edge. Targets are places until graph_finish, and then nodes or NO_NODE. */
    uint32_t *targets;
    uint8_t *fields;

    /* The rest is private. */
    uint32_t *sizes; /* in words, of each array and string, in the order of the nodes */
    uint32_t size_count;
    uint64_t node_capacity, edge_capacity;
    struct graph_part *parts;
    struct reference_map *maps; /* by type */
    struct young_edge *young;   /* those whose targets a GC could move without their holders */
    uint8_t *block_ages;
    bool has_stale_edges, is_full;
};

/* False if our own address space is too small. It lists the statics. */
bool graph_init(struct graph *graph, struct heap_walk *walk, struct names *names);
void graph_deinit(struct graph *graph);

/* Give it each step of the walk. False once the heap is too large for it. */
bool graph_take(struct graph *graph, enum heap_step step);

void graph_finish(struct graph *graph);

/* The memory that it takes so far. */
uint64_t graph_bytes(const struct graph *graph);

/* Gives the size of each node in turn. Zero `cursor` to start. */
static inline uint64_t graph_next_size(const struct graph *graph, uint32_t node, uint32_t *cursor)
{
    const struct heap_type *type = &graph->walk->types.all[graph->types[node]];
    if (!type->element_size)
        return type->base_size;
    return (uint64_t)graph->sizes[(*cursor)++] << graph->index.word_bits;
}

/* Where a node was when it was walked. */
uint64_t graph_address(struct graph *graph, uint32_t node);
