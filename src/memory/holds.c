#include "memory/holds.h"

#include "base/alloc.h"

/* Past either, what lies between a root and an object is left out. */
enum { DEEPEST_HOLD = 32, MANY_HOLDS = 100000 };

/* Past this many distinct steps, only the root's kind and the object's type are told apart. */
enum { MANY_STEPS = 400000, RECENT_STEPS = 1024 };

struct step {
    uint32_t parent;
    uint16_t type;
    uint8_t field, has_gap;
};

struct searcher {
    struct graph *graph;
    struct heap_hold *holds;
    uint32_t *hold_of, *queue; /* by node; and nodes */
    uint32_t head, tail;
    struct interner steps;
    uint32_t *step_holds; /* by the ids of `steps` */
    struct recent_step {
        struct step step;
        uint32_t hold;
    } recent[RECENT_STEPS];
    struct root_hold *root_holds; /* a hash map */
    uint32_t first_of_kind;       /* the first hold of the kind of root in hand */
};

struct root_hold {
    struct root_key {
        uint32_t kind, index, type;
    } key;
    uint32_t value;
};

static uint32_t add_hold(struct searcher *searcher, struct step step, uint32_t root)
{
    struct heap_hold hold = {step.parent,
                             step.type,
                             step.field,
                             step.has_gap,
                             (uint8_t)(searcher->holds[step.parent].depth + 1),
                             root,
                             NO_NODE,
                             NO_NODE,
                             0,
                             0};
    arrput(searcher->holds, hold);
    return (uint32_t)arrlenu(searcher->holds) - 1;
}

static uint32_t outermost(const struct heap_hold *holds, uint32_t hold)
{
    while (holds[hold].parent)
        hold = holds[hold].parent;
    return hold;
}

/* In a list or a tree, the same step comes again and again. All but its first become one hold. */
static struct step shorten(const struct searcher *searcher, struct step step)
{
    const struct heap_hold *holds = searcher->holds;
    uint16_t holder_type = holds[step.parent].type;
    for (uint32_t at = step.parent; holds[at].parent; at = holds[at].parent)
        if (holds[at].type == step.type && holds[at].field == step.field &&
            holds[holds[at].parent].type == holder_type)
            return (struct step){holds[at].parent, step.type, step.field, true};
    if (holds[step.parent].depth < DEEPEST_HOLD && arrlenu(holds) < MANY_HOLDS)
        return step;
    return (struct step){outermost(holds, step.parent), step.type, FIELD_FAR, true};
}

static uint32_t find_step(struct searcher *searcher, struct step step)
{
    uint32_t id = interner_find(&searcher->steps, &step);
    if (id != INTERNER_ABSENT)
        return searcher->step_holds[id];
    bool is_crowded = searcher->steps.count >= MANY_STEPS && !step.has_gap;
    if (is_crowded)
        return find_step(searcher,
                         (struct step){searcher->first_of_kind, step.type, FIELD_FAR, true});
    struct step shorter = step.has_gap ? step : shorten(searcher, step);
    uint32_t hold = shorter.has_gap && !step.has_gap
                        ? find_step(searcher, shorter)
                        : add_hold(searcher, step, searcher->holds[step.parent].root);
    interner_add(&searcher->steps, &step);
    arrput(searcher->step_holds, hold);
    return hold;
}

/* The oldest example is the least likely to have moved by the time that it is read again. */
static inline void reach(struct searcher *searcher, uint32_t node, uint32_t holder, uint32_t number)
{
    struct heap_hold *hold = &searcher->holds[number];
    if (MAX(node, holder) < MAX(hold->node, hold->holder)) {
        hold->node = node;
        hold->holder = holder;
    }
    searcher->hold_of[node] = number;
    searcher->queue[searcher->tail++] = node;
}

static void search(struct searcher *searcher)
{
    const struct graph *graph = searcher->graph;
    while (searcher->head < searcher->tail) {
        uint32_t node = searcher->queue[searcher->head++], parent = searcher->hold_of[node];
        for (uint32_t edge = graph->first_edges[node]; edge < graph->first_edges[node + 1];
             edge++) {
            uint32_t target = graph->targets[edge];
            if (target == NO_NODE || searcher->hold_of[target])
                continue;
            struct step step = {parent, graph->types[target], graph->fields[edge], false};
            struct recent_step *recent =
                &searcher->recent[(parent * 31 + step.type * 7U + step.field) % RECENT_STEPS];
            if (memcmp(&recent->step, &step, sizeof step) != 0)
                *recent = (struct recent_step){step, find_step(searcher, step)};
            reach(searcher, target, node, recent->hold);
        }
    }
}

static void add_root(struct searcher *searcher, uint32_t index)
{
    struct graph *graph = searcher->graph;
    const struct root *root = &graph->roots.all[index];
    uint32_t node = node_index_find_address(&graph->index, root->object);
    if (node == NO_NODE || searcher->hold_of[node])
        return;
    struct root_key key = {root->kind, root->index, graph->types[node]};
    uint32_t hold = hmget(searcher->root_holds, key);
    if (!hold) {
        hold = add_hold(searcher, (struct step){.type = graph->types[node]}, index);
        hmput(searcher->root_holds, key, hold);
    }
    reach(searcher, node, node, hold);
}

struct heap_hold *holds_find(struct graph *graph, uint32_t *scratch)
{
    struct searcher searcher = {.graph = graph,
                                .hold_of = scratch,
                                .queue = scratch + graph->node_count,
                                .steps.key_size = sizeof(struct step)};
    memset(scratch, 0, graph->node_count * sizeof *scratch);
    arrput(searcher.holds, (struct heap_hold){0});
    const struct root *roots = graph->roots.all;
    for (uint32_t i = 0; i < arrlenu(roots);) {
        enum root_kind kind = roots[i].kind;
        searcher.first_of_kind = (uint32_t)arrlenu(searcher.holds);
        for (; i < arrlenu(roots) && roots[i].kind == kind; i++)
            add_root(&searcher, i);
        search(&searcher);
    }
    for (uint32_t node = 0, cursor = 0; node < graph->node_count; node++) {
        struct heap_hold *hold = &searcher.holds[searcher.hold_of[node]];
        hold->count++;
        hold->bytes += graph_next_size(graph, node, &cursor);
    }
    interner_deinit(&searcher.steps);
    arrfree(searcher.step_holds);
    hmfree(searcher.root_holds);
    return searcher.holds;
}

/* An object's mask has the sets that lie on every path to it. Masks start full and only lose bits,
 * so each object is visited at most once for each set, and nearly always once or twice. */
struct masker {
    const struct graph *graph;
    const uint32_t *sets;
    uint32_t *masks, *queue; /* the queue is a ring */
    uint32_t head, length;
};

#define NOT_QUEUED (UINT32_C(1) << 31)
#define UNREACHED UINT32_MAX

static inline void narrow(struct masker *masker, uint32_t node, uint32_t above)
{
    uint32_t old = masker->masks[node], count = masker->graph->node_count;
    uint32_t mask = old & (above | masker->sets[masker->graph->types[node]]) & ~NOT_QUEUED;
    if (old != UNREACHED && mask == (old & ~NOT_QUEUED))
        return;
    masker->masks[node] = mask;
    if (!(old & NOT_QUEUED))
        return;
    uint32_t at = masker->head + masker->length++;
    masker->queue[at >= count ? at - count : at] = node;
}

void holds_measure_retained(struct graph *graph, const uint32_t *sets, uint32_t *scratch,
                            uint64_t retained[MOST_RETAINERS])
{
    struct masker masker = {graph, sets, scratch, scratch + graph->node_count, 0, 0};
    memset(scratch, UINT8_MAX, graph->node_count * sizeof *scratch);
    ARRAY_EACH (root, graph->roots.all) {
        uint32_t node = node_index_find_address(&graph->index, root->object);
        if (node != NO_NODE)
            narrow(&masker, node, 0);
    }
    while (masker.length) {
        uint32_t node = masker.queue[masker.head], mask = masker.masks[node];
        masker.head = masker.head + 1 == graph->node_count ? 0 : masker.head + 1;
        masker.length--;
        masker.masks[node] |= NOT_QUEUED;
        for (uint32_t edge = graph->first_edges[node]; edge < graph->first_edges[node + 1]; edge++)
            if (graph->targets[edge] != NO_NODE)
                narrow(&masker, graph->targets[edge], mask);
    }
    memset(retained, 0, MOST_RETAINERS * sizeof *retained);
    for (uint32_t node = 0, cursor = 0; node < graph->node_count; node++) {
        uint64_t size = graph_next_size(graph, node, &cursor);
        uint32_t mask = masker.masks[node] == UNREACHED ? 0 : masker.masks[node] & ~NOT_QUEUED;
        for (; mask; mask &= mask - 1)
            retained[__builtin_ctz(mask)] += size;
    }
}
