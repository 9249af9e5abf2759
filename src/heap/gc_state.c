#include "heap/gc_state.h"

enum { SMALLEST_GENERATION = 64, LARGEST_GENERATION = 4096 };
enum { BACKGROUND_NONE = 2 };

uint64_t gc_state_variable(const struct gc_state *gc, uint32_t offset)
{
    return member_pointer(gc->clr->memory, gc->variables, offset);
}

/* No table exports the counts, so they are found through the function that returns them. Under
 * Server GC it reads those of the first heap. */
static void find_counts(struct gc_state *gc)
{
    const struct clr_layout *layout = &gc->clr->layout;
    struct memory *memory = gc->clr->memory;
    uint64_t vtable = memory_pointer(memory, memory_pointer(memory, layout->globals.gc_interface));
    uint64_t function = memory_pointer_at(memory, vtable, layout->gc.count_function);
    struct indexed_load load;
    if (!gc->clr->target->arch->find_indexed_load(memory, function, &load) ||
        gc->is_server != !load.base)
        return;
    if (gc->is_server) {
        uint64_t heaps = memory_pointer(memory, gc_state_variable(gc, layout->gc.variable_heaps));
        load.base = memory_pointer(memory, heaps);
    }
    gc->counts = load.base ? load.base + load.displacement : 0;
    gc->counts_stride = load.stride;
}

bool gc_state_open(struct gc_state *gc, struct clr *clr)
{
    const struct gc_layout *layout = &clr->layout.gc;
    struct memory *memory = clr->memory;
    *gc = (struct gc_state){.clr = clr};
    if (clr->identity.kind != RUNTIME_CORECLR)
        return false;
    gc->variables = memory_pointer(memory, clr->layout.globals.gc_variables);
    uint64_t generation_size = gc_state_variable(gc, layout->table_generation_size);
    if (memory_u8(memory, gc->variables) != layout->table_version ||
        generation_size < SMALLEST_GENERATION || generation_size > LARGEST_GENERATION)
        return false;
    gc->is_server = gc_state_variable(gc, layout->variable_heaps) != 0;
    if (clr->target->is_live)
        find_counts(gc);
    return true;
}

struct gc_counts gc_state_counts(const struct gc_state *gc)
{
    struct gc_counts counts = {0};
    uint8_t bytes[1024];
    size_t size = (size_t)GEN_2 * gc->counts_stride + sizeof(uint32_t);
    if (!gc->counts || size > sizeof bytes)
        return counts;
    memory_read(gc->clr->memory, gc->counts, bytes, size);
    for (size_t generation = GEN_0; generation <= GEN_2; generation++)
        memcpy(&counts.of[generation], bytes + generation * gc->counts_stride, sizeof(uint32_t));
    return counts;
}

bool gc_state_is_moving(const struct gc_state *gc)
{
    uint64_t count = gc_state_variable(gc, gc->clr->layout.gc.variable_invalid_count);
    return memory_u32(gc->clr->memory, count) != 0;
}

bool gc_state_is_in_background(const struct gc_state *gc)
{
    uint64_t state = gc_state_variable(gc, gc->clr->layout.gc.variable_background_state);
    return state && memory_u32(gc->clr->memory, state) != BACKGROUND_NONE;
}
