/* Before it suspends, a MoveNext method stores the number of that await in its state field:
 *
 *   ldarg.0; ldc.i4 N; dup; stloc; stfld STATE        F# leaves out the dup and the stloc
 *
 * and stores its awaiter in a field of that awaiter's type, which it clears when it resumes. */
#include "clr/state_machines.h"

#include "base/alloc.h"
#include "base/text.h"
#include "clr/managed_frame.h"
#include "clr/types.h"

enum { LONGEST_BODY = 1 << 20 };
enum { LDARG_0 = 0x02, STLOC_0 = 0x0a, STLOC_3 = 0x0d, STLOC_S = 0x13, LDC_0 = 0x16, LDC_8 = 0x1e };
enum { LDC_S = 0x1f, LDC = 0x20, DUP = 0x25, STFLD = 0x7d };
enum { HEADER_FORM = 3, HEADER_FAT = 3, FAT_HEADER_SIZE = 12 };

/* How C#, Visual Basic and F# name the fields. */
static const struct {
    const char *state, *awaiter_prefix;
    bool keeps_state;
} languages[] = {
    {"<>1__state", "<>u__", false},
    {"$State", "$A", false},
    {"ResumptionPoint", "awaiter", true},
};

static size_t language_of_state(const char *field)
{
    size_t language = 0;
    while (language < COUNT_OF(languages) && strcmp(field, languages[language].state) != 0)
        language++;
    return language;
}

struct state_machine state_machine_read(struct modules *modules, uint64_t method_table)
{
    struct state_machine machine = {.state = LAYOUT_NONE, .promise = LAYOUT_NONE};
    struct type_field field;
    size_t language = COUNT_OF(languages);
    struct field_list list = types_fields(modules, method_table);
    while (language == COUNT_OF(languages) && types_next_field(&list, &field))
        language = language_of_state(field.name);
    if (language == COUNT_OF(languages))
        return machine;
    machine.state = field.offset;
    machine.keeps_state_while_running = languages[language].keeps_state;
    for (list = types_fields(modules, method_table); types_next_field(&list, &field);) {
        if (strcmp(field.name, "<>v__promiseOfValueOrEnd") == 0)
            machine.promise = field.offset;
        if (text_starts_with(field.name, languages[language].awaiter_prefix) &&
            machine.awaiter_count < MOST_AWAITERS)
            machine.awaiters[machine.awaiter_count++] = field.offset;
    }
    return machine;
}

static uint32_t find_move_next(struct metadata *metadata, uint32_t type)
{
    char name[METADATA_MAX_NAME];
    struct metadata_list methods = metadata_list(metadata, TYPE_DEF_METHODS, type);
    for (uint32_t position = methods.first; position < methods.end && !metadata->failed;
         position++) {
        uint32_t method = metadata_list_row(metadata, methods, position);
        if (text_ends_with(metadata_string(metadata, METHOD_DEF_NAME, method, name), "MoveNext"))
            return method;
    }
    return 0;
}

/* A growing array of a method's instructions. One that awaits has a fat header (II.25.4). */
static uint8_t *read_body(struct module *module, uint32_t method)
{
    struct memory *memory = module->image.memory;
    uint32_t rva = metadata_cell(&module->metadata, METHOD_DEF_RVA, method);
    struct span header = pe_span_at(&module->image, rva, FAT_HEADER_SIZE);
    if (!header.size || (memory_u8(memory, header.address) & HEADER_FORM) != HEADER_FAT)
        return NULL;
    uint32_t size = MIN(memory_u32(memory, header.address + 4), LONGEST_BODY);
    uint8_t *body = NULL;
    if (size)
        memory_read(memory, header.address + FAT_HEADER_SIZE, arraddnptr(body, size), size);
    return body;
}

static bool take_constant(struct cursor *in, int32_t *value)
{
    uint8_t opcode = cursor_u8(in);
    *value = opcode - LDC_0;
    if (opcode == LDC_S)
        *value = (int32_t)(int8_t)cursor_u8(in);
    else if (opcode == LDC)
        *value = (int32_t)cursor_u32(in);
    return opcode >= LDC_0 && opcode <= LDC;
}

static bool stores_state(struct metadata *metadata, struct cursor in, int32_t state)
{
    int32_t value;
    if (cursor_u8(&in) != LDARG_0 || !take_constant(&in, &value) || value != state)
        return false;
    uint8_t opcode = cursor_u8(&in);
    if (opcode == DUP) {
        uint8_t store = cursor_u8(&in);
        if (store == STLOC_S)
            cursor_u8(&in);
        else if (store < STLOC_0 || store > STLOC_3)
            return false;
        opcode = cursor_u8(&in);
    }
    uint32_t token = cursor_u32(&in);
    if (opcode != STFLD || in.failed)
        return false;
    char name[METADATA_MAX_NAME];
    metadata_string(metadata, token_table(token) == TABLE_FIELD ? FIELD_NAME : MEMBER_REF_NAME,
                    token_row(token), name);
    return language_of_state(name) < COUNT_OF(languages);
}

static void add_line(struct modules *modules, struct module *module, uint32_t method, int32_t state,
                     struct tables *tables, struct frame *frame)
{
    struct pdb *pdb = state >= 0 ? modules_pdb(modules, module) : NULL;
    AUTO(array_release) uint8_t *body = pdb ? read_body(module, method) : NULL;
    for (struct cursor in = cursor_over(body, arrlenu(body)); cursor_left(&in); in.offset++) {
        if (!stores_state(&module->metadata, in, state))
            continue;
        AUTO(array_release) char *file = NULL;
        frame->line = pdb_line(pdb, method, (uint32_t)in.offset, &file);
        frame->file = tables_add_string(tables, file);
        return;
    }
}

bool state_machine_frame(struct modules *modules, uint64_t method_table, int32_t state,
                         struct tables *tables, struct frame *frame)
{
    struct type_definition type = types_definition(modules, method_table);
    if (!type.module || !modules_trust(modules, type.module, false))
        return false;
    struct metadata *metadata = &type.module->metadata;
    metadata->failed = false;
    uint32_t method = find_move_next(metadata, type.row);
    AUTO(texts_release) char **arguments = NULL;
    types_arguments(modules, types_instantiation(modules, method_table), &arguments);
    AUTO(method_text_release) struct method_text text = {0};
    if (!method || !method_text_read(metadata, type.row, method, arguments, &text))
        return false;
    *frame = managed_frame(&text, type.module->name, type.module->origin, tables);
    add_line(modules, type.module, method, state, tables, frame);
    return true;
}
