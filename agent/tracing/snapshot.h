/* Copies a value, and a little of what it refers to, inside a probe. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a probe's address points at, if not a primitive of that element type. */
enum value_shape {
    SHAPE_REFERENCE = 0x40,
    SHAPE_TYPED, /* a TypedReference to the value */
    SHAPE_SPAN,  /* a TypedReference to a span, which has the type of its items */
    SHAPE_OPAQUE,
};

struct value_site {
    uint16_t slot;
    uint8_t shape;
    bool is_by_ref; /* the application gave the address, which may lead anywhere */
    uint32_t size;  /* of the primitive, the typed value or the span's item */
};

/* Whether snapshots know how this runtime lays out its types. */
bool snapshot_supports(unsigned runtime_major);

/* Writes a value of wire/wire.h, of at most LONGEST_VALUE bytes or 9 for a primitive, and returns
 * its size. */
size_t snapshot_take(struct value_site site, const void *address, uint8_t *into);
