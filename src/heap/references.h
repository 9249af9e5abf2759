/* Where the objects of a type keep their references. */
#pragma once
#include "heap/heap_types.h"

/* They are at start + n * stride + each of `offsets`, from an object's address. n counts an array's
 * elements; any other object has only n = 0. */
struct reference_map {
    uint32_t *offsets; /* a growing array; NULL if it has no references */
    uint32_t start, stride;
};

/* A damaged description gives fewer references, and none outside the object. */
struct reference_map reference_map_read(const struct clr *clr, struct memory *memory,
                                        const struct heap_type *type);
