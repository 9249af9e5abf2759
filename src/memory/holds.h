/* How each object is held: a search of the graph from its roots, shortest paths first. Objects
 * whose paths have the same root, fields and types share a hold, so holds form a tree of their own.
 */
#pragma once
#include "memory/graph.h"

/* Number 0 stands for no hold: the object is dead. */
struct heap_hold {
    uint32_t parent; /* 0 for an object that a root refers to */
    uint16_t type;
    uint8_t field; /* of the parent's object */
    bool has_gap;  /* further objects lie between the parent and it */
    uint8_t depth;
    uint32_t root;         /* of the outermost hold: an index into the graph's roots */
    uint32_t node, holder; /* an example, and the node that refers to it */
    uint64_t count, bytes;
};

/* A growing array. `scratch` has room for twice as many numbers as there are nodes. */
struct heap_hold *holds_find(struct graph *graph, uint32_t *scratch);

enum { MOST_RETAINERS = 30 };

/* For each of up to that many sets of types, the bytes that no root would reach without their
 * objects. `sets` has the bit of its set, or 0, for each type's number. */
void holds_measure_retained(struct graph *graph, const uint32_t *sets, uint32_t *scratch,
                            uint64_t retained[MOST_RETAINERS]);
