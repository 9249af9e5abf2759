#include "capture/ring.h"

#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "os/pages.h"

/* Precedes each chunk. */
struct label {
    uint64_t size, time_ns;
};

_Static_assert(sizeof(struct label) == RING_LABEL_SIZE, "ring.h states it");

bool ring_init(struct ring *ring, uint64_t capacity, struct error *err)
{
    void *bytes = pages_reserve(capacity);
    if (!bytes)
        return error_errno(err, "cannot set aside %s", size_format(capacity).text);
    *ring = (struct ring){.bytes = bytes, .capacity = capacity};
    if (mtx_init(&ring->lock, mtx_plain) != thrd_success)
        out_of_memory();
    return true;
}

void ring_deinit(struct ring *ring)
{
    if (!ring->bytes)
        return;
    mtx_destroy(&ring->lock);
    pages_release(ring->bytes, ring->capacity);
    ring->bytes = NULL;
}

static void copy_out(const struct ring *ring, uint64_t position, void *into, size_t size)
{
    size_t at = position % ring->capacity, first = MIN(size, ring->capacity - at);
    memcpy(mempcpy(into, ring->bytes + at, first), ring->bytes, size - first);
}

static void append(struct ring *ring, const void *data, size_t size)
{
    size_t at = ring->end % ring->capacity, first = MIN(size, ring->capacity - at);
    memcpy(ring->bytes + at, data, first);
    memcpy(ring->bytes, (const uint8_t *)data + first, size - first);
    ring->end += size;
}

static struct label label_at(const struct ring *ring, uint64_t position)
{
    struct label label;
    copy_out(ring, position, &label, sizeof label);
    return label;
}

void ring_add(struct ring *ring, const uint8_t *chunk, size_t size)
{
    struct label label = {size, ring->time_ns};
    if (sizeof label + size > ring->capacity) {
        ring->refused++;
        return;
    }
    mtx_lock(&ring->lock);
    while (ring->end + sizeof label + size > ring->oldest + ring->capacity)
        ring->oldest += sizeof label + label_at(ring, ring->oldest).size;
    append(ring, &label, sizeof label);
    append(ring, chunk, size);
    mtx_unlock(&ring->lock);
}

bool ring_read(struct ring *ring, uint64_t *position, uint64_t end, uint8_t **chunk,
               uint64_t *time_ns)
{
    mtx_lock(&ring->lock);
    uint64_t start = MAX(*position, ring->oldest);
    if (start < end) {
        struct label label = label_at(ring, start);
        arrsetlen(*chunk, label.size);
        copy_out(ring, start + sizeof label, *chunk, label.size);
        *position = start + sizeof label + label.size;
        *time_ns = label.time_ns;
    }
    mtx_unlock(&ring->lock);
    return start < end;
}

uint64_t ring_oldest_time(const struct ring *ring)
{
    return ring->oldest < ring->end ? label_at(ring, ring->oldest).time_ns : ring->time_ns;
}
