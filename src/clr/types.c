/* A type handle is a MethodTable or, with bit 1 set, a TypeDesc: a pointer, a reference or a
 * generic parameter. A generic type has a dictionary for each generic type that it derives from,
 * its own last, and each dictionary begins with the type arguments. */
#include "clr/types.h"

#include "base/text_add.h"

enum {
    HANDLE_IS_DESCRIPTION = 2,

    TABLE_GENERIC = 0x30,
    TABLE_CATEGORY = 0xc0000,
    TABLE_VALUE_TYPE = 0x40000,
    TABLE_ARRAY = 0x80000,
    TABLE_VECTOR = 0x20000,
    ARRAY_BASE_WORDS = 3,
    DIMENSION_SIZE = 8, /* in an array that is no vector */
    HIGHEST_RANK = 32,
    MOST_ARGUMENTS = 256,
    MOST_MAP_BLOCKS = 64,

    /* A FieldDesc is a MethodTable and two words: {row:24, flags} and {offset:27, type:5}. */
    FIELD_STATIC = 1 << 24,
    FIELD_THREAD_LOCAL_OR_RVA = 3 << 25,
    FIELD_OFFSET_BITS = 27,
};

static uint64_t member(struct modules *modules, uint64_t address, uint32_t offset)
{
    return member_pointer(&modules->live.memory, address, offset);
}

static uint32_t word_size(const struct modules *modules)
{
    return memory_pointer_size(&modules->live.memory);
}

static uint32_t flags_of(struct modules *modules, uint64_t method_table)
{
    return memory_u32(&modules->live.memory, method_table + modules->layout.table_flags);
}

struct type_definition types_definition(struct modules *modules, uint64_t method_table)
{
    const struct type_layout *layout = &modules->layout;
    uint64_t module = member(modules, method_table, layout->table_module);
    uint32_t word = memory_u32(&modules->live.memory, method_table + layout->table_token);
    struct type_definition type = {module ? modules_find(modules, module) : NULL,
                                   word >> layout->token_shift};
    /* .NET 8 has only 16 bits here, and keeps higher rows elsewhere. */
    if (layout->token_shift == 16 && type.row == UINT16_MAX)
        type.row = TYPE_ROW_ELSEWHERE;
    return type;
}

struct instantiation types_instantiation(struct modules *modules, uint64_t method_table)
{
    const struct type_layout *layout = &modules->layout;
    uint32_t flags = flags_of(modules, method_table);
    if (flags & TABLE_HAS_ELEMENTS || !(flags & TABLE_GENERIC))
        return (struct instantiation){0};
    struct memory *live = &modules->live.memory;
    uint64_t dictionaries = member(modules, method_table, layout->table_dictionaries);
    uint64_t header = dictionaries - layout->dictionary_header_size;
    uint64_t count = memory_u16(live, header + layout->dictionary_count);
    return (struct instantiation){memory_pointer_at(live, dictionaries, count - 1),
                                  memory_u16(live, header + layout->dictionary_argument_count)};
}

static bool add_type(struct modules *modules, uint64_t handle, enum type_style style,
                     unsigned depth, char **text);

static bool add_description(struct modules *modules, uint64_t description, enum type_style style,
                            unsigned depth, char **text)
{
    const struct type_layout *layout = &modules->layout;
    uint8_t element = memory_u8(&modules->live.memory, description + layout->description_element);
    if (element != ELEMENT_POINTER && element != ELEMENT_BY_REF)
        return false;
    text_add(text, element == ELEMENT_BY_REF ? "ref " : "");
    uint64_t target = member(modules, description, layout->description_argument);
    bool named = add_type(modules, target, style, depth + 1, text);
    text_add(text, element == ELEMENT_POINTER ? "*" : "");
    return named;
}

/* An array keeps its element type in place of dictionaries. */
static bool add_array(struct modules *modules, uint64_t method_table, enum type_style style,
                      unsigned depth, char **text)
{
    const struct type_layout *layout = &modules->layout;
    uint32_t size = memory_u32(&modules->live.memory, method_table + layout->table_base_size);
    uint32_t rank = flags_of(modules, method_table) & TABLE_VECTOR
                        ? 1
                        : (size - ARRAY_BASE_WORDS * word_size(modules)) / DIMENSION_SIZE;
    uint64_t element = member(modules, method_table, layout->table_dictionaries);
    if (rank > HIGHEST_RANK || !add_type(modules, element, style, depth + 1, text))
        return false;
    text_add(text, "[");
    for (; rank > 1; rank--)
        text_add(text, ",");
    text_add(text, "]");
    return true;
}

static bool is_canon(const char *name)
{
    return strcmp(name, "__Canon") == 0 || strcmp(name, "System.__Canon") == 0;
}

static bool add_defined(struct modules *modules, uint64_t method_table, enum type_style style,
                        unsigned depth, char **text)
{
    struct type_definition type = types_definition(modules, method_table);
    struct instantiation arguments = types_instantiation(modules, method_table);
    if (!type.module || arguments.count > MOST_ARGUMENTS)
        return false;
    struct metadata *metadata = &type.module->metadata;
    metadata->failed = false;
    type_text_name(metadata, type.row, style, text);
    if (metadata->failed)
        return false;
    /* Only the open type, which a signature goes on to instantiate, has parameters as arguments. */
    if (member(modules, arguments.handles, 0) & HANDLE_IS_DESCRIPTION)
        return true;
    for (uint32_t i = 0; i < arguments.count; i++) {
        text_add(text, i ? ", " : "<");
        size_t start = arrlenu(*text);
        if (!add_type(modules, member(modules, arguments.handles, i * word_size(modules)), style,
                      depth + 1, text))
            return false;
        AUTO(texts_release) char **parameters = NULL;
        if (is_canon(*text + start))
            type_text_parameters(metadata, TABLE_TYPE_DEF, type.row, &parameters);
        if (i < arrlenu(parameters)) {
            arrsetlen(*text, start);
            text_add(text, parameters[i]);
        }
    }
    text_add(text, arguments.count ? ">" : "");
    return true;
}

static bool add_type(struct modules *modules, uint64_t handle, enum type_style style,
                     unsigned depth, char **text)
{
    if (depth == DEEPEST_TYPE || arrlenu(*text) > LONGEST_TYPE_TEXT)
        return false;
    if (handle & HANDLE_IS_DESCRIPTION)
        return add_description(modules, handle - HANDLE_IS_DESCRIPTION, style, depth, text);
    if ((flags_of(modules, handle) & TABLE_CATEGORY) == TABLE_ARRAY)
        return add_array(modules, handle, style, depth, text);
    return add_defined(modules, handle, style, depth, text);
}

bool types_text(struct modules *modules, uint64_t handle, enum type_style style, char **text)
{
    return add_type(modules, handle, style, 0, text);
}

void types_arguments(struct modules *modules, struct instantiation arguments, char ***texts)
{
    for (uint32_t i = 0; i < MIN(arguments.count, MOST_ARGUMENTS); i++) {
        char *text = NULL;
        if (!types_text(modules, member(modules, arguments.handles, i * word_size(modules)),
                        TYPE_SHORT, &text) ||
            is_canon(text))
            arrfree(text);
        arrput(*texts, text);
    }
}

/* A module's loaded types are in a list of arrays, by row. */
uint64_t types_find(struct modules *modules, struct module *module, const char *name)
{
    const struct type_layout *layout = &modules->layout;
    uint32_t index = type_text_find(&module->metadata, name);
    uint64_t block = index ? module->address + layout->module_types : 0;
    for (int seen = 0; block && seen < MOST_MAP_BLOCKS; seen++) {
        uint32_t count = memory_u32(&modules->live.memory, block + layout->map_count);
        if (index < count)
            return member(modules, member(modules, block, layout->map_table),
                          index * word_size(modules)) &
                   ~(uint64_t)(word_size(modules) - 1);
        index -= count;
        block = member(modules, block, layout->map_next);
    }
    return 0;
}

/* Instantiations that share code reach their class through a canonical MethodTable. */
static uint64_t class_of(struct modules *modules, uint64_t method_table)
{
    uint64_t link = member(modules, method_table, modules->layout.table_class);
    uint64_t canonical = link & ~(uint64_t)TABLE_LINK_BITS;
    return link == canonical ? link : member(modules, canonical, modules->layout.table_class);
}

struct field_list types_fields(struct modules *modules, uint64_t method_table)
{
    struct type_definition type = types_definition(modules, method_table);
    if (!type.module)
        return (struct field_list){0};
    struct metadata_list list = metadata_list(&type.module->metadata, TYPE_DEF_FIELDS, type.row);
    uint64_t class = class_of(modules, method_table);
    return (struct field_list){modules, type.module, class,
                               member(modules, class, modules->layout.class_fields),
                               list.end - list.first};
}

/* Constants have no FieldDesc, so the runtime's array may end before the list does. */
bool types_next_field(struct field_list *list, struct type_field *field)
{
    struct modules *modules = list->modules;
    if (!list->left || !list->next ||
        class_of(modules, member(modules, list->next, 0)) != list->class)
        return false;
    struct memory *live = &modules->live.memory;
    uint32_t identity = memory_u32(live, list->next + modules->layout.field_identity);
    uint32_t place = memory_u32(live, list->next + modules->layout.field_place);
    metadata_string(&list->module->metadata, FIELD_NAME, identity % FIELD_STATIC, field->name);
    field->offset = place % (1U << FIELD_OFFSET_BITS);
    field->element = place >> FIELD_OFFSET_BITS;
    field->is_static = identity & FIELD_STATIC;
    field->is_elsewhere = identity & FIELD_THREAD_LOCAL_OR_RVA;
    list->next += modules->layout.field_size;
    list->left--;
    return true;
}

/* Among the fields that the type itself declares. */
static bool find_field(struct modules *modules, uint64_t method_table, const char *name,
                       struct type_field *field)
{
    for (struct field_list list = types_fields(modules, method_table);
         types_next_field(&list, field);)
        if (strcmp(field->name, name) == 0)
            return true;
    return false;
}

uint64_t types_parent(struct modules *modules, uint64_t method_table)
{
    return member(modules, method_table, modules->layout.table_parent);
}

bool types_is_struct(struct modules *modules, uint64_t method_table)
{
    return (flags_of(modules, method_table) & TABLE_CATEGORY) == TABLE_VALUE_TYPE;
}

bool types_field_offset(struct modules *modules, uint64_t method_table, const char *field,
                        uint32_t *offset)
{
    for (int seen = 0; method_table && seen < MOST_ANCESTORS; seen++) {
        struct type_field found;
        if (find_field(modules, method_table, field, &found) && !found.is_static) {
            *offset = found.offset;
            return true;
        }
        method_table = types_parent(modules, method_table);
    }
    return false;
}

/* On .NET 8 a module has one block for the statics of all its types, unless they are generic or
 * collectible. Later, each type has its own, noted just before its auxiliary data; bit 0 is set
 * until the type is initialised. */
uint64_t types_static_objects(struct modules *modules, uint64_t method_table)
{
    const struct type_layout *layout = &modules->layout;
    if (layout->module_statics != LAYOUT_NONE) {
        enum { TABLE_OWN_STATICS = 6 };
        uint64_t module = member(modules, method_table, layout->table_module);
        uint64_t statics = member(modules, module, layout->module_statics);
        return flags_of(modules, method_table) & TABLE_OWN_STATICS
                   ? 0
                   : member(modules, statics, layout->statics_objects);
    }
    uint64_t statics =
        member(modules, method_table, layout->table_auxiliary) - layout->statics_size;
    return member(modules, statics, layout->statics_objects) & ~UINT64_C(1);
}

uint64_t types_static_object(struct modules *modules, uint64_t method_table, const char *field)
{
    struct type_field found;
    if (!find_field(modules, method_table, field, &found) || !found.is_static ||
        found.is_elsewhere || found.element != ELEMENT_CLASS)
        return 0;
    return member(modules, types_static_objects(modules, method_table), found.offset);
}
