/* A path is told in the user's words. The arrays, nodes and tables inside the framework's
 * collections are left out, and so are the names of the framework's own fields. */
#include "memory/hold_text.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "clr/objects.h"
#include "clr/types.h"

enum { UNCHECKED, CONFIRMED, GONE };
enum { PIECE_WORDS = 1 << 15, MOST_SEARCH_READS = 1000 };

#define GAP "..."

struct step_type {
    uint32_t key;
    char *name; /* a growing text */
    bool is_framework, is_array, is_nested, is_timer;
};

void hold_reader_deinit(struct hold_reader *reader)
{
    for (ptrdiff_t i = 0; i < hmlen(reader->types); i++)
        arrfree(reader->types[i].name);
    hmfree(reader->types);
    free(reader->checks);
}

static uint64_t table_of(const struct graph *graph, uint16_t type)
{
    return graph->walk->types.all[type].method_table;
}

static struct step_type describe_type(struct hold_reader *reader, uint32_t number)
{
    const struct step_type *known = hmgetp_null(reader->types, number);
    if (known)
        return *known;
    struct modules *modules = names_look_up(reader->names);
    const struct heap_type *type = &reader->graph->walk->types.all[number];
    struct type_definition definition = types_definition(modules, type->method_table);
    struct step_type step = {.key = number, .is_array = type->element_size != 0};
    step.is_framework = !definition.module || definition.module->origin == ORIGIN_FRAMEWORK;
    step.is_nested = !step.is_array && definition.module &&
                     metadata_outer_type(&definition.module->metadata, definition.row);
    if (!types_text(modules, type->method_table, step.is_framework ? TYPE_SHORT : TYPE_SOURCE,
                    &step.name)) {
        ARRAY_CLEAR(step.name);
        text_append(&step.name, FRAME_UNKNOWN);
    }
    step.is_timer = step.is_framework && strcmp(step.name, "TimerQueueTimer") == 0;
    hmputs(reader->types, step);
    return step;
}

/* The field that holds that word: itself, or a struct around it. */
static void append_field(char **text, struct hold_reader *reader, uint16_t type, uint8_t word)
{
    struct modules *modules = names_look_up(reader->names);
    uint32_t wanted = (uint32_t)(word - 1) << reader->graph->index.word_bits;
    struct type_field field, best = {.name = ""};
    uint64_t table = table_of(reader->graph, type);
    for (int seen = 0; table && seen < MOST_ANCESTORS; seen++, table = types_parent(modules, table))
        for (struct field_list list = types_fields(modules, table);
             types_next_field(&list, &field);)
            if (!field.is_static && field.offset <= wanted &&
                (!*best.name || field.offset > best.offset))
                best = field;
    if (!*best.name)
        return;
    text_append(text, ".");
    field_source_name(best.name, text);
}

static void append_root(char **text, struct hold_reader *reader, const struct root *root)
{
    static const char *const kinds[ROOT_KINDS] = {
        [ROOT_STATIC] = "static ",
        [ROOT_THREAD_STATIC] = "thread static",
        [ROOT_STRONG_HANDLE] = "strong handle",
        [ROOT_PINNED_HANDLE] = "pinned handle",
        [ROOT_FINALIZER_QUEUE] = "finalizer queue",
        [ROOT_STACK] = "stack of thread ",
    };
    text_append(text, "%s", kinds[root->kind]);
    if (root->kind == ROOT_STATIC)
        static_field_name(reader->names, &reader->graph->roots.statics[root->index], text);
    if (root->kind == ROOT_STACK)
        text_append(text, "%u", root->index);
}

static uint32_t add_step(struct tables *tables, uint32_t steps, const char *text)
{
    uint32_t frame = tables_add_label(tables, text);
    return steps && tables_stack(tables, steps).frame == frame
               ? steps
               : tables_add_stack(tables, steps, frame);
}

uint32_t hold_steps(struct hold_reader *reader, uint32_t hold, uint32_t name)
{
    struct tables *tables = reader->tables;
    AUTO(array_release) const struct heap_hold **chain = NULL;
    bool is_timer = false;
    for (uint32_t at = hold; at && !is_timer; at = reader->holds[at].parent) {
        is_timer = at != hold && describe_type(reader, reader->holds[at].type).is_timer;
        if (!is_timer)
            arrput(chain, &reader->holds[at]);
    }
    AUTO(array_release) char *text = NULL;
    if (is_timer)
        text_append(&text, "timer");
    else
        append_root(&text, reader, &reader->graph->roots.all[reader->holds[hold].root]);
    uint32_t steps = add_step(tables, 0, text);
    bool is_in_framework =
        is_timer || reader->graph->roots.all[reader->holds[hold].root].kind != ROOT_STATIC;
    for (size_t i = arrlenu(chain); i-- > 0;) {
        struct step_type type = describe_type(reader, chain[i]->type);
        bool is_plumbing =
            is_in_framework && (type.is_array || (type.is_framework && type.is_nested));
        /* Where the gap is of links like this one, it says nothing that the next step would not. */
        if (chain[i]->has_gap && (chain[i]->field == FIELD_FAR || !is_plumbing))
            steps = add_step(tables, steps, GAP);
        if (chain[i]->field == FIELD_DEPENDENT)
            steps = add_step(tables, steps, "dependent handle");
        if (!i || is_plumbing)
            continue;
        ARRAY_CLEAR(text);
        text_append(&text, "%s", type.name);
        uint8_t field = chain[i - 1]->field;
        if (!type.is_framework && field != FIELD_ELEMENT && field < FIELD_FAR)
            append_field(&text, reader, chain[i]->type, field);
        steps = add_step(tables, steps, text);
        is_in_framework = type.is_framework;
    }
    return tables_add_stack(tables, steps, tables_add_frame(tables, &(struct frame){.name = name}));
}

static bool array_holds(struct heap heap, const struct heap_type *type, uint64_t array,
                        uint64_t object)
{
    uint64_t word = memory_pointer_size(heap.memory);
    uint64_t size =
        type->base_size + (uint64_t)type->element_size * array_length(heap, array) - word;
    for (uint64_t done = 0; done < size; done += PIECE_WORDS * word) {
        AUTO(array_release)
        uint64_t *words =
            memory_pointers(heap.memory, array + done, MIN(size - done, PIECE_WORDS * word));
        ARRAY_EACH (each, words)
            if (*each == object)
                return true;
        if (!arrlenu(words))
            break;
    }
    return false;
}

/* A field may have been given another object of the same type since. */
static bool link_holds(struct hold_reader *reader, const struct heap_hold *hold)
{
    struct graph *graph = reader->graph;
    struct heap heap = {graph->walk->gc.clr->memory, reader->names};
    uint64_t table = table_of(graph, hold->type);
    if (!hold->parent) {
        const struct root *root = &graph->roots.all[hold->root];
        uint64_t object = root->kind == ROOT_STATIC ? memory_pointer(heap.memory, root->slot)
                                                    : graph_address(graph, hold->node);
        return object_type(heap, object) == table;
    }
    uint64_t holder = graph_address(graph, hold->holder);
    const struct heap_type *holder_type = &graph->walk->types.all[graph->types[hold->holder]];
    if (object_type(heap, holder) != holder_type->method_table)
        return false;
    if (hold->field != FIELD_ELEMENT && hold->field < FIELD_FAR)
        return object_type(heap, memory_pointer_at(heap.memory, holder, hold->field)) == table;
    uint64_t object = graph_address(graph, hold->node);
    return object_type(heap, object) == table &&
           (hold->field != FIELD_ELEMENT || array_holds(heap, holder_type, holder, object));
}

static bool examples_hold(struct hold_reader *reader, uint32_t hold)
{
    if (!hold)
        return true;
    if (!reader->checks)
        reader->checks = xcalloc(arrlenu(reader->holds), 1);
    const struct heap_hold *own = &reader->holds[hold];
    if (reader->checks[hold] == UNCHECKED) {
        bool holds = examples_hold(reader, own->parent) && link_holds(reader, own);
        reader->checks[hold] = holds ? CONFIRMED : GONE;
    }
    return reader->checks[hold] == CONFIRMED;
}

struct path_search {
    struct heap heap;
    const struct graph *graph;
    const struct heap_hold **chain; /* a growing array, the innermost first */
    unsigned reads_left;
};

/* Whether the rest of the path leads on from this object. A gap may be of no links at all. */
static bool leads_on(struct path_search *search, size_t at, uint64_t object)
{
    if (!object || !search->reads_left)
        return false;
    search->reads_left--;
    const struct heap_type *type = &search->graph->walk->types.all[search->chain[at]->type];
    if (object_type(search->heap, object) != type->method_table)
        return false;
    if (!at)
        return true;
    struct memory *memory = search->heap.memory;
    uint8_t field = search->chain[at - 1]->field;
    if (field != FIELD_ELEMENT)
        return field < FIELD_FAR &&
               leads_on(search, at - 1, memory_pointer_at(memory, object, field));
    uint64_t size = (uint64_t)type->element_size * array_length(search->heap, object);
    AUTO(array_release)
    uint64_t *words = memory_pointers(memory, array_elements(search->heap, object),
                                      MIN(size, PIECE_WORDS * sizeof *words));
    ARRAY_EACH (word, words)
        if (leads_on(search, at - 1, *word))
            return true;
    return false;
}

/* A GC may have moved the examples since the walk. Then any objects will do that lie on the path.
 */
bool hold_is_confirmed(struct hold_reader *reader, uint32_t hold)
{
    const struct graph *graph = reader->graph;
    const struct clr *clr = graph->walk->gc.clr;
    if (!clr->target->is_live || examples_hold(reader, hold))
        return true;
    AUTO(array_release) const struct heap_hold **chain = NULL;
    for (uint32_t at = hold; at; at = reader->holds[at].parent)
        arrput(chain, &reader->holds[at]);
    struct path_search search = {{clr->memory, reader->names}, graph, chain, MOST_SEARCH_READS};
    uint64_t slot = graph->roots.all[reader->holds[hold].root].slot;
    return chain && leads_on(&search, arrlenu(chain) - 1, memory_pointer(clr->memory, slot));
}

uint64_t hold_key(const struct graph *graph, const struct heap_hold *hold, const uint64_t *keys)
{
    const struct root *root = &graph->roots.all[hold->root];
    uint64_t origin =
        root->kind == ROOT_STATIC ? root->slot : (uint64_t)root->kind << 32 | root->index;
    uint64_t parts[] = {hold->parent ? keys[hold->parent] : origin, table_of(graph, hold->type),
                        (uint64_t)hold->field << 1 | hold->has_gap};
    return hash_bytes(parts, sizeof parts);
}
