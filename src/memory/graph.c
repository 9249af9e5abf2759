/* An old object is copied long before the young ones that it refers to, and GCs may move those in
 * between. So, like the GC's own card table, the graph notes each reference into a younger
 * generation, and reads those again just before generation 0 is walked. The roots are read then
 * too.
 *
 * The large arrays are reserved at the most that the heap could need, and take memory as they fill.
 */
#include "memory/graph.h"

#include "base/alloc.h"
#include "os/pages.h"

enum { PIECE_SIZE = 256 << 10, SLOT_PAGES = 16, AGE_UNKNOWN = UINT8_MAX };

struct young_edge {
    uint32_t edge;
    heap_place slot;
};

bool graph_init(struct graph *graph, struct heap_walk *walk, struct names *names)
{
    unsigned word_bits = walk->gc.clr->memory->has_narrow_pointers ? 2 : 3;
    AUTO(array_release) struct region *regions = NULL;
    regions_list(&walk->gc, &regions);
    uint64_t words =
        (MIN(regions_bytes(regions), UINT64_C(1) << 40) * 3 / 2 + 1024 * MEGABYTE) >> word_bits;
    *graph = (struct graph){.walk = walk,
                            .index.word_bits = word_bits,
                            .node_capacity = MIN(words / 3, INT32_MAX),
                            .edge_capacity = MIN(words, UINT32_MAX - 1)};
    graph->types = pages_reserve(graph->node_capacity * sizeof *graph->types);
    graph->first_edges = pages_reserve((graph->node_capacity + 1) * sizeof *graph->first_edges);
    graph->sizes = pages_reserve(graph->node_capacity * sizeof *graph->sizes);
    graph->targets = pages_reserve(graph->edge_capacity * sizeof *graph->targets);
    graph->fields = pages_reserve(graph->edge_capacity);
    graph->roots.statics = statics_list(names);
    return graph->types && graph->first_edges && graph->sizes && graph->targets && graph->fields;
}

static void release(void *pages, size_t size)
{
    if (pages)
        pages_release(pages, size);
}

void graph_deinit(struct graph *graph)
{
    release(graph->types, graph->node_capacity * sizeof *graph->types);
    release(graph->first_edges, (graph->node_capacity + 1) * sizeof *graph->first_edges);
    release(graph->sizes, graph->node_capacity * sizeof *graph->sizes);
    release(graph->targets, graph->edge_capacity * sizeof *graph->targets);
    release(graph->fields, graph->edge_capacity);
    node_index_deinit(&graph->index);
    roots_deinit(&graph->roots);
    ARRAY_EACH (map, graph->maps)
        arrfree(map->offsets);
    arrfree(graph->maps);
    arrfree(graph->parts);
    arrfree(graph->young);
    arrfree(graph->block_ages);
    *graph = (struct graph){0};
}

/* The youngest of the regions in it. A block that has none is about to get a young one. */
static uint8_t find_block_age(struct graph *graph, uint32_t block)
{
    while (arrlenu(graph->block_ages) <= block)
        arrput(graph->block_ages, AGE_UNKNOWN);
    uint64_t start = graph->index.blocks[block].start;
    uint64_t end = start + (UINT64_C(1) << BLOCK_WORD_BITS << graph->index.word_bits);
    int age = -1;
    ARRAY_EACH (region, graph->walk->regions)
        if (region->range.start < end && region->range.end > start)
            age = MAX(age, (int)age_of(region->generation));
    return graph->block_ages[block] = age < 0 ? AGE_GEN_0 : (uint8_t)age;
}

static inline void add_edge(struct graph *graph, uint64_t target, uint64_t slot, uint8_t field)
{
    heap_place place = node_index_place(&graph->index, target);
    graph->is_full |= graph->edge_count == graph->edge_capacity;
    if (place == NO_PLACE || graph->is_full)
        return;
    uint32_t block = place >> BLOCK_WORD_BITS;
    uint8_t age = block < arrlenu(graph->block_ages) ? graph->block_ages[block] : AGE_UNKNOWN;
    if (age == AGE_UNKNOWN)
        age = find_block_age(graph, block);
    if (age > arrlast(graph->parts).age)
        arrput(graph->young,
               ((struct young_edge){graph->edge_count, node_index_place(&graph->index, slot)}));
    graph->fields[graph->edge_count] = field;
    graph->targets[graph->edge_count++] = place;
}

/* `bytes` are those at `address`, and hold `count` elements, or one whole object. */
static inline void add_edges(struct graph *graph, const struct reference_map *map,
                             const uint8_t *bytes, uint64_t address, uint64_t count)
{
    unsigned word_bits = graph->index.word_bits;
    size_t slots = arrlenu(map->offsets);
    for (uint64_t element = 0; element < count; element++) {
        for (size_t i = 0; i < slots; i++) {
            uint64_t offset = element * map->stride + map->offsets[i];
            uint64_t target = word_at(bytes + offset, (size_t)1 << word_bits);
            uint8_t field =
                map->stride ? FIELD_ELEMENT : (uint8_t)MIN(offset >> word_bits, FIELD_FAR);
            if (target)
                add_edge(graph, target, address + offset, field);
        }
    }
}

/* For an object that the batch does not hold whole. */
static void add_large_object(struct graph *graph, const struct reference_map *map, uint64_t address,
                             uint64_t size)
{
    struct memory *memory = graph->walk->gc.clr->memory;
    uint64_t stride = map->stride ? map->stride : size;
    uint64_t count = (size - (map->stride ? map->start + memory_pointer_size(memory) : 0)) / stride;
    uint64_t per_piece = MAX(PIECE_SIZE / stride, 1);
    AUTO(heap_release) uint8_t *piece = xrealloc(NULL, per_piece * stride);
    for (uint64_t done = 0; done < count && !graph->is_full; done += per_piece) {
        uint64_t at = address + map->start + done * stride, taken = MIN(per_piece, count - done);
        if (!memory_read(memory, at, piece, taken * stride))
            return;
        add_edges(graph, map, piece, at, taken);
    }
}

static void add_batch(struct graph *graph)
{
    struct heap_walk *walk = graph->walk;
    const struct heap_batch *batch = &walk->batch;
    graph->is_full |= graph->node_count + batch->count >= graph->node_capacity;
    if (graph->is_full || !batch->count)
        return;
    for (size_t i = arrlenu(graph->maps); i < arrlenu(walk->types.all); i++)
        arrput(graph->maps,
               reference_map_read(walk->gc.clr, &walk->types.tables.memory, &walk->types.all[i]));
    struct graph_part part = {batch->start, graph->node_count, graph->size_count,
                              (uint32_t)arrlenu(graph->young), age_of(batch->region.generation)};
    arrput(graph->parts, part);
    for (const struct heap_object *object = batch->objects; object < batch->objects + batch->count;
         object++) {
        if (object->type == HEAP_TYPE_FREE)
            continue;
        const struct heap_type *type = &walk->types.all[object->type];
        const struct reference_map *map = &graph->maps[object->type];
        uint64_t address = batch->start + object->offset;
        uint32_t node = graph->node_count++;
        node_index_add(&graph->index, node_index_place(&graph->index, address), node);
        graph->types[node] = object->type;
        graph->first_edges[node] = graph->edge_count;
        if (type->element_size)
            graph->sizes[graph->size_count++] =
                (uint32_t)MIN(object->size >> graph->index.word_bits, UINT32_MAX);
        if (!map->offsets)
            continue;
        if (object->offset + object->size > batch->size)
            add_large_object(graph, map, address, object->size);
        else
            add_edges(graph, map, batch->bytes + object->offset + map->start, address + map->start,
                      map->stride ? (object->size - type->base_size) / map->stride : 1);
    }
}

/* While the walk can forget, it goes from old to young, so what it forgets is at the end. */
static void forget(struct graph *graph, enum heap_age age)
{
    ARRAY_CLEAR(graph->block_ages);
    graph->has_stale_edges |= age != AGE_COUNT && arrlenu(graph->young);
    size_t kept = 0;
    while (kept < arrlenu(graph->parts) && graph->parts[kept].age < age)
        kept++;
    if (kept == arrlenu(graph->parts))
        return;
    struct graph_part first = graph->parts[kept];
    if (first.first_node < graph->node_count)
        graph->edge_count = graph->first_edges[first.first_node];
    graph->node_count = first.first_node;
    graph->size_count = first.first_size;
    if (graph->young)
        arrsetlen(graph->young, first.first_young);
    arrsetlen(graph->parts, kept);
    node_index_cut(&graph->index, first.first_node);
}

static void read_young_edges(struct graph *graph)
{
    AUTO(cached_memory_deinit) struct cached_memory pages;
    cached_memory_init(&pages, graph->walk->gc.clr->memory, SLOT_PAGES);
    ARRAY_EACH (young, graph->young) {
        uint64_t slot =
            young->slot == NO_PLACE ? 0 : node_index_address(&graph->index, young->slot);
        uint64_t target = memory_pointer(&pages.memory, slot);
        graph->targets[young->edge] = target ? node_index_place(&graph->index, target) : NO_PLACE;
    }
    graph->has_stale_edges = false;
}

bool graph_take(struct graph *graph, enum heap_step step)
{
    if (step == HEAP_OBJECTS)
        add_batch(graph);
    if (step == HEAP_FORGET)
        forget(graph, graph->walk->forgotten);
    if (step == HEAP_YOUNGEST && graph->has_stale_edges)
        read_young_edges(graph);
    if (step == HEAP_YOUNGEST || (step == HEAP_DONE && !graph->roots.all))
        roots_read(&graph->roots, &graph->walk->gc, graph->walk->threads);
    return !graph->is_full && !graph->index.is_full;
}

struct extra_edge {
    uint32_t from, to;
};

static int by_source(const void *left, const void *right)
{
    return ORDER(((const struct extra_edge *)left)->from, ((const struct extra_edge *)right)->from);
}

/* Goes backwards, and moves each node's edges up by the number of new ones before them. */
static void add_dependents(struct graph *graph)
{
    AUTO(array_release) struct extra_edge *extras = NULL;
    ARRAY_EACH (pair, graph->roots.dependents) {
        struct extra_edge extra = {node_index_find_address(&graph->index, pair->primary),
                                   node_index_find_address(&graph->index, pair->secondary)};
        if (extra.from != NO_NODE && extra.to != NO_NODE &&
            graph->edge_count + arrlenu(extras) < graph->edge_capacity)
            arrput(extras, extra);
    }
    ARRAY_SORT(extras, by_source);
    uint32_t node = graph->node_count, end = graph->edge_count;
    graph->edge_count += (uint32_t)arrlenu(extras);
    for (uint32_t shift = (uint32_t)arrlenu(extras); shift; shift--) {
        struct extra_edge extra = extras[shift - 1];
        uint32_t start = node > extra.from ? graph->first_edges[extra.from + 1] : end;
        memmove(graph->targets + start + shift, graph->targets + start,
                (end - start) * sizeof *graph->targets);
        memmove(graph->fields + start + shift, graph->fields + start, end - start);
        graph->targets[start + shift - 1] = extra.to;
        graph->fields[start + shift - 1] = FIELD_DEPENDENT;
        for (; node > extra.from; node--)
            graph->first_edges[node] += shift;
        end = start;
    }
}

void graph_finish(struct graph *graph)
{
    arrfree(graph->young);
    graph->first_edges[graph->node_count] = graph->edge_count;
    for (uint32_t edge = 0; edge < graph->edge_count; edge++)
        graph->targets[edge] = node_index_find(&graph->index, graph->targets[edge]);
    add_dependents(graph);
}

uint64_t graph_bytes(const struct graph *graph)
{
    return graph->node_count * (sizeof *graph->types + sizeof *graph->first_edges) +
           graph->edge_count * (sizeof *graph->targets + sizeof *graph->fields) +
           graph->size_count * sizeof *graph->sizes + arrcap(graph->young) * sizeof *graph->young +
           arrcap(graph->roots.all) * sizeof *graph->roots.all + node_index_bytes(&graph->index);
}

uint64_t graph_address(struct graph *graph, uint32_t node)
{
    size_t low = 0, high = arrlenu(graph->parts);
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(graph->parts[middle].first_node <= node ? &low : &high) = middle;
    }
    return node_index_locate(&graph->index, node, graph->parts[low].start);
}
