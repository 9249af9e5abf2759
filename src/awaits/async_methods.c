/* A compiler's async method lives in a box, as a struct or, in a debug build and for an iterator,
 * as a reference. The box is the method's Task, except under the pooling builder. A pooled box and
 * an iterator keep their waiter in a ManualResetValueTaskSourceCore: a callback, then its state.
 *
 * With runtime async, one task stands for a whole list of continuations, the innermost first. The
 * head is the runtime's own, and holds what is awaited. Each of the others points at a pair of a
 * function and an address within its method. */
#include "awaits/async_methods.h"

#include "base/alloc.h"
#include "base/text.h"
#include "clr/state_machines.h"
#include "clr/types.h"

enum { STATE_RUNS = -1, MOST_CONTINUATIONS = 4096 };

#define RUNTIME_HELPERS "System.Runtime.CompilerServices.AsyncHelpers."

struct known_machine {
    uint64_t key; /* the MethodTable of a state machine, or of a box */
    struct state_machine value;
    uint64_t inline_type; /* of a box that holds a struct: that struct's MethodTable */
};

struct known_frame {
    struct frame_key {
        uint64_t place; /* a state machine's MethodTable, or an address in code */
        int64_t state;
    } key;
    uint32_t value;
};

void async_methods_deinit(struct async_methods *methods)
{
    hmfree(methods->machines);
    hmfree(methods->frames);
}

static uint64_t inline_type_of(struct modules *modules, uint64_t box_type)
{
    struct instantiation arguments = types_instantiation(modules, box_type);
    uint64_t last =
        memory_pointer_at(&modules->live.memory, arguments.handles, arguments.count - 1);
    return arguments.count && types_is_struct(modules, last) ? last : 0;
}

static struct known_machine machine_of(struct async_methods *methods, uint64_t type, bool is_box)
{
    const struct known_machine *kept = hmgetp_null(methods->machines, type);
    if (kept)
        return *kept;
    struct modules *modules = names_look_up(methods->reader->heap.names);
    struct known_machine machine = {.key = type};
    machine.inline_type = is_box ? inline_type_of(modules, type) : 0;
    machine.value = state_machine_read(modules, is_box ? machine.inline_type : type);
    hmputs(methods->machines, machine);
    return machine;
}

bool is_async_iterator(struct async_methods *methods, uint64_t object)
{
    uint64_t type = reader_type(methods->reader, object);
    return type && !reader_type_role(methods->reader, type) &&
           machine_of(methods, type, false).value.promise != LAYOUT_NONE;
}

static uint32_t keep_frame(struct async_methods *methods, struct frame_key key,
                           const struct frame *frame)
{
    struct tables *tables = methods->reader->tables;
    uint32_t id = frame ? tables_add_frame(tables, frame) : tables_add_label(tables, FRAME_UNKNOWN);
    hmput(methods->frames, key, id);
    return id;
}

static uint32_t machine_frame(struct async_methods *methods, uint64_t type, int32_t state)
{
    struct frame_key key = {type, state};
    uint32_t id = hmget(methods->frames, key);
    if (id)
        return id;
    struct object_reader *reader = methods->reader;
    struct frame frame;
    bool named =
        state_machine_frame(names_look_up(reader->heap.names), type, state, reader->tables, &frame);
    return keep_frame(methods, key, named ? &frame : NULL);
}

static uint32_t code_frame(struct async_methods *methods, uint64_t address)
{
    struct frame_key key = {address, 0};
    uint32_t id = hmget(methods->frames, key);
    if (id)
        return id;
    struct object_reader *reader = methods->reader;
    struct managed_code code = code_map_find(&methods->clr->code_map, address);
    struct frame frame;
    bool named =
        code.method_desc && names_frame(reader->heap.names, &code, address, reader->tables, &frame);
    return keep_frame(methods, key, named ? &frame : NULL);
}

/* An awaiter's references come first in it. */
static uint64_t find_awaited(struct object_reader *reader, const struct state_machine *machine,
                             uint64_t fields)
{
    for (uint32_t i = 0; i < machine->awaiter_count; i++) {
        uint64_t object = memory_pointer(reader->heap.memory, fields + machine->awaiters[i]);
        if (reader_type(reader, object))
            return object;
    }
    return 0;
}

static enum async_state state_of(const struct state_machine *machine, int32_t state,
                                 uint64_t awaited)
{
    /* Unless it is optimised, F# keeps its awaiter in a closure. */
    if (machine->keeps_state_while_running && !machine->awaiter_count)
        return ASYNC_OPAQUE;
    if (state == STATE_RUNS || (machine->keeps_state_while_running && !awaited))
        return ASYNC_RUNNING;
    return state >= 0 ? ASYNC_SUSPENDED : ASYNC_IDLE;
}

static struct async_method read_box(struct async_methods *methods, uint64_t box, bool is_pooled,
                                    struct async_frame **frames)
{
    struct object_reader *reader = methods->reader;
    struct memory *memory = reader->heap.memory;
    struct known_machine machine = machine_of(methods, reader_type(reader, box), true);
    uint64_t fields = reader_field(reader, box, "StateMachine");
    uint64_t type = machine.inline_type, holder = box;
    if (!type) {
        holder = memory_pointer(memory, fields);
        type = reader_type(reader, holder);
        machine = machine_of(methods, type, false);
        fields = object_fields(reader->heap, holder);
    }
    if (!type)
        return (struct async_method){.state = ASYNC_IDLE};

    struct async_method method = {.state = ASYNC_OPAQUE, .identity = box};
    int32_t state = STATE_RUNS;
    if (machine.value.state != LAYOUT_NONE) {
        state = (int32_t)memory_u32(memory, fields + machine.value.state);
        method.awaited = find_awaited(reader, &machine.value, fields);
        method.state = state_of(&machine.value, state, method.awaited);
    }
    if (machine.value.promise != LAYOUT_NONE) {
        method.identity = holder;
        method.waiter = memory_pointer_at(memory, fields + machine.value.promise, 1);
    } else if (is_pooled) {
        method.waiter = memory_pointer_at(memory, reader_field(reader, box, "_valueTaskSource"), 1);
    } else {
        method.waiter = reader_pointer(reader, box, "m_continuationObject");
    }
    /* A box that has gone back to its pool is all zeros. */
    if (is_pooled && !method.waiter && !method.awaited)
        method.state = ASYNC_IDLE;
    if (frames && method.state != ASYNC_IDLE) {
        int32_t shown = method.state == ASYNC_SUSPENDED ? state : STATE_RUNS;
        arrput(*frames, ((struct async_frame){machine_frame(methods, type, shown), holder}));
    }
    return method;
}

static uint64_t find_pending_task(struct object_reader *reader, uint64_t holder)
{
    struct memory *memory = reader->heap.memory;
    struct address_range words = reader_words(reader, holder);
    for (uint64_t at = words.start; at < words.end; at += memory_pointer_size(memory)) {
        uint64_t held = memory_pointer(memory, at);
        if (role_is_task(reader_role(reader, held)) && task_is_pending(reader, held))
            return held;
    }
    return 0;
}

static struct async_method read_runtime_task(struct async_methods *methods, uint64_t task,
                                             struct async_frame **frames)
{
    struct object_reader *reader = methods->reader;
    uint64_t at = reader_pointer(reader, task, "m_stateObject");
    struct async_method method = {
        .state = reader_role(reader, at) == ROLE_CONTINUATION ? ASYNC_SUSPENDED : ASYNC_RUNNING,
        .awaited = reader_pointer(reader, at, "Task"),
        .identity = task,
        .waiter = reader_pointer(reader, task, "m_continuationObject"),
    };
    if (!method.awaited)
        method.awaited = reader_pointer(reader, at, "Source");
    /* Any other awaiter is among the variables of the innermost method. */
    method.hides_awaiter = !method.awaited && method.state == ASYNC_SUSPENDED;
    if (method.hides_awaiter)
        method.awaited = find_pending_task(reader, reader_pointer(reader, at, "Next"));
    for (int seen = 0; frames && seen < MOST_CONTINUATIONS; seen++) {
        if (reader_role(reader, at) != ROLE_CONTINUATION)
            break;
        uint64_t resumption = reader_pointer(reader, at, "ResumeInfo");
        uint64_t address = memory_pointer_at(reader->heap.memory, resumption, 1);
        uint32_t frame = address ? code_frame(methods, address) : 0;
        if (frame && !text_starts_with(tables_frame_name(reader->tables, frame), RUNTIME_HELPERS))
            arrput(*frames, ((struct async_frame){frame, at}));
        at = reader_pointer(reader, at, "Next");
    }
    return method;
}

struct async_method async_method_read(struct async_methods *methods, uint64_t object,
                                      struct async_frame **frames)
{
    enum role role = reader_role(methods->reader, object);
    if (role != ROLE_POOLED_BOX && !task_is_pending(methods->reader, object))
        return (struct async_method){.state = ASYNC_IDLE};
    if (role == ROLE_RUNTIME_TASK)
        return read_runtime_task(methods, object, frames);
    return read_box(methods, object, role == ROLE_POOLED_BOX, frames);
}
