/* The latest .lens chunks, in a fixed amount of memory. One thread adds while another reads.
 * A position counts the bytes ever added, so it never comes to mean another chunk. */
#pragma once
#include <stdint.h>
#include <threads.h>

#include "base/error.h"

enum { RING_LABEL_SIZE = 16 }; /* what each chunk takes beside its own bytes */

struct ring {
    uint8_t *bytes;
    uint64_t capacity;
    uint64_t oldest, end; /* positions */
    uint64_t time_ns;     /* the adder's: when the records of the next chunk began */
    uint64_t refused;     /* chunks larger than the whole ring */
    mtx_t lock;
};

/* Memory is taken only as it fills, and a forked child has none of it. */
bool ring_init(struct ring *ring, uint64_t capacity, struct error *err);
void ring_deinit(struct ring *ring);

/* Drops the oldest chunks to make room. */
void ring_add(struct ring *ring, const uint8_t *chunk, size_t size);

/* Copies the oldest chunk at or after `*position` into the growing array `*chunk`, and moves past
 * it. False if there is none before `end`. */
bool ring_read(struct ring *ring, uint64_t *position, uint64_t end, uint8_t **chunk,
               uint64_t *time_ns);

/* For the adder. The time of the oldest chunk, or of the next if there is none. */
uint64_t ring_oldest_time(const struct ring *ring);
