/* A probe may be interrupted for any length of time, so on Linux a ring's addresses are never given
 * back. Private memory takes the ring's place, and the next ring goes to the other of two places.
 * Windows cannot do that, and there the ring stays until every probe has left it. */
#include "tracing/ring.h"

#include "base/cursor.h"
#include "base/units.h"
#include "host/runtime.h"
#include "platform/platform.h"
#include "safety/guard.h"

enum { MOST_TRIES = 5000 };

/* What a thread can write before the reader has given any chunk back. */
enum { FIRST_BURST_SIZE = 12 << 20 };

struct live_ring live;

/* Threads that write to the ring as they end, and so outside any probe. */
static atomic_uint ending_threads;

static struct mutex catalog_lock;
static bool catalog_is_open;
static size_t catalog_size;

uint32_t ring_open(int memory)
{
    static void *places[2];
    static uint32_t generation;
    void **place = &places[(generation + 1) % 2];
    struct flow_ring *ring = platform_shared_map(memory, sizeof(struct flow_ring), *place);
    if (!ring)
        return 0;
    platform_shared_prepare(ring->chunks, FIRST_BURST_SIZE);
    LOCK(&catalog_lock);
    live.ring = *place = ring;
    catalog_is_open = true;
    catalog_size = 0;
    return ++generation;
}

/* Probes run in cooperative mode, so once the runtime has stopped all threads, as for a GC, each
 * has left the probe that it was in. The runtime refuses while a GC is under way. */
static bool await_writers(void)
{
    for (int tries = 0; tries < MOST_TRIES && !runtime.is_exiting; tries++) {
        if (!ending_threads && COM_OK(runtime.info, INFO_SUSPEND_RUNTIME)) {
            COM_CALL(runtime.info, INFO_RESUME_RUNTIME);
            return true;
        }
        platform_sleep(MILLISECOND);
    }
    return false;
}

/* .NET Framework cannot be asked to stop its threads, so this waits until it does. */
static bool await_suspension(void)
{
    for (unsigned before = runtime.suspensions; before == runtime.suspensions || ending_threads;)
        platform_sleep(100 * MILLISECOND);
    return true;
}

static void detach_later(void *ring)
{
    platform_shared_detach(ring, sizeof(struct flow_ring), await_suspension);
}

static void close_catalog(void)
{
    LOCK(&catalog_lock);
    catalog_is_open = false;
}

void ring_close(void)
{
    close_catalog();
    live.generation = 0;
    if (ON_FRAMEWORK)
        thread_start(detach_later, live.ring);
    else
        platform_shared_detach(live.ring, sizeof(struct flow_ring), await_writers);
}

void ring_end_chain(struct chunk *last, uint32_t generation)
{
    ending_threads++;
    if (generation == live.generation)
        last->next = CHUNK_IS_LAST;
    ending_threads--;
}

/* A fault on reading maps a page's neighbours too, where one on writing maps that page alone. */
static struct chunk *map_in(struct chunk *chunk)
{
    (void)*(volatile uint64_t *)chunk->words;
    (void)*(volatile uint64_t *)&chunk->words[COUNT_OF(chunk->words) - 1];
    return chunk;
}

/* The lowest, so that a reader who keeps up keeps few pages in use. */
struct chunk *ring_take_chunk(struct flow_ring *ring)
{
    for (size_t word = 0; word < CHUNK_COUNT / 64 && ring->chunks_used < CHUNK_COUNT; word++) {
        uint64_t used = ring->used[word];
        for (int tries = 0; ~used && tries < 64; tries++) {
            int bit = __builtin_ctzll(~used);
            if (atomic_compare_exchange_strong(&ring->used[word], &used,
                                               used | UINT64_C(1) << bit)) {
                ring->chunks_used++;
                return map_in(&ring->chunks[word * 64 + (size_t)bit]);
            }
        }
    }
    return NULL;
}

uint8_t *catalog_begin(enum catalog_entry kind)
{
    uint8_t *entry = NULL;
    arrput(entry, kind);
    return entry;
}

void catalog_add_text(uint8_t **entry, const char *text)
{
    if (!text)
        text = "";
    bytes_append(entry, text, strlen(text) + 1);
}

bool catalog_publish(const uint8_t *entry)
{
    LOCK(&catalog_lock);
    uint32_t size = (uint32_t)arrlenu(entry);
    size_t end = catalog_size + sizeof size + size;
    if (!catalog_is_open || (*entry == CATALOG_LEFT_ALONE && end > CATALOG_SIZE / 4))
        return false;
    if (end > CATALOG_SIZE) {
        live.ring->catalog_is_full = true;
        return false;
    }
    memcpy(mempcpy(live.ring->catalog + catalog_size, &size, sizeof size), entry, size);
    live.ring->catalog_size = (uint32_t)(catalog_size = end);
    return true;
}
