/* The AppDomain lists its assemblies in a chain of arrays. Each module maps its rows of TypeDef to
 * loaded types in another such chain, and keeps its instantiations of generic types in a hash
 * table. That table's first words are its size and two others; a chain of entries ends at an odd
 * value. */
#include "clr/statics.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "clr/types.h"

enum { MOST_ASSEMBLIES = 1 << 16, MOST_TYPES = 1 << 21, MOST_BLOCKS = 64, MOST_STATICS = 1 << 20 };
enum { TABLE_HEADER_WORDS = 3 };

struct lister {
    struct modules *modules;
    struct memory *memory;
    struct static_field *fields;
    size_t types_left;
};

static bool holds_object(const struct type_field *field)
{
    return field->is_static && !field->is_elsewhere &&
           (field->element == ELEMENT_CLASS || field->element == ELEMENT_VALUE_TYPE);
}

static void add_type(struct lister *lister, uint64_t method_table)
{
    struct type_field field;
    struct field_list list = types_fields(lister->modules, method_table);
    while (types_next_field(&list, &field) && arrlenu(lister->fields) < MOST_STATICS) {
        uint64_t base =
            holds_object(&field) ? types_static_objects(lister->modules, method_table) : 0;
        struct static_field found = {base + field.offset, method_table, field.offset,
                                     list.module->origin == ORIGIN_APPLICATION};
        if (base)
            arrput(lister->fields, found);
    }
}

static void add_defined_types(struct lister *lister, uint64_t module)
{
    const struct type_layout *layout = &lister->modules->layout;
    uint64_t word = memory_pointer_size(lister->memory), block = module + layout->module_types;
    for (int seen = 0; block && seen < MOST_BLOCKS; seen++) {
        size_t count =
            MIN(memory_u32(lister->memory, block + layout->map_count), lister->types_left);
        uint64_t table = member_pointer(lister->memory, block, layout->map_table);
        AUTO(array_release) uint64_t *types = memory_pointers(lister->memory, table, count * word);
        lister->types_left -= count;
        ARRAY_EACH (type, types)
            if (*type && !types_instantiation(lister->modules, *type & ~(word - 1)).count)
                add_type(lister, *type & ~(word - 1));
        block = member_pointer(lister->memory, block, layout->map_next);
    }
}

static void add_instantiations(struct lister *lister, uint64_t module)
{
    const struct type_layout *layout = &lister->modules->layout;
    struct memory *memory = lister->memory;
    uint64_t table = member_pointer(memory, module, layout->module_instantiations);
    uint64_t buckets = member_pointer(memory, table, layout->instantiation_buckets);
    uint64_t count = MIN(memory_pointer(memory, buckets), lister->types_left);
    lister->types_left -= count;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t entry = memory_pointer_at(memory, buckets, TABLE_HEADER_WORDS + i);
        for (; entry && entry % 2 == 0 && lister->types_left; lister->types_left--) {
            uint64_t type = memory_pointer(memory, entry) & ~UINT64_C(1);
            if (type % memory_pointer_size(memory) == 0 &&
                types_instantiation(lister->modules, type).count)
                add_type(lister, type);
            entry = memory_pointer_at(memory, entry, 1);
        }
    }
}

static uint64_t assembly_list(const struct clr *clr)
{
    return memory_pointer(clr->memory, clr->layout.globals.domain) +
           clr->layout.type.domain_assemblies;
}

uint32_t count_assemblies(const struct clr *clr)
{
    return memory_u32(clr->memory, assembly_list(clr));
}

struct static_field *statics_list(struct names *names)
{
    struct modules *modules = names_look_up(names);
    const struct type_layout *layout = &modules->layout;
    struct memory *memory = &modules->live.memory;
    struct lister lister = {modules, memory, NULL, MOST_TYPES};
    uint64_t word = memory_pointer_size(memory);
    uint32_t left = MIN(count_assemblies(modules->clr), MOST_ASSEMBLIES);
    uint64_t block = assembly_list(modules->clr) + word;
    for (int seen = 0; block && seen < MOST_BLOCKS; seen++) {
        uint32_t size = memory_u32(memory, block + word);
        for (uint32_t i = 0; i < size && left; i++, left--) {
            uint64_t assembly = memory_pointer_at(memory, block, 2 + (uint64_t)i);
            if (layout->listed_assembly != LAYOUT_NONE)
                assembly = member_pointer(memory, assembly, layout->listed_assembly);
            uint64_t module = member_pointer(memory, assembly, layout->assembly_module);
            if (!module || !modules_find(modules, module))
                continue;
            add_defined_types(&lister, module);
            add_instantiations(&lister, module);
        }
        block = memory_pointer(memory, block);
    }
    return lister.fields;
}

/* C# keeps a property in <Name>k__BackingField, and a hoisted variable in <name>5__1. */
void field_source_name(const char *name, char **text)
{
    const char *end = name[0] == '<' ? strrchr(name, '>') : NULL;
    if (end && end > name + 1)
        text_append(text, "%.*s", (int)(end - name - 1), name + 1);
    else
        text_append(text, "%s", text_ends_with(name, "__this") ? "this" : name);
}

void static_field_name(struct names *names, const struct static_field *field, char **text)
{
    struct modules *modules = names_look_up(names);
    types_text(modules, field->method_table, TYPE_SOURCE, text);
    struct type_field each;
    for (struct field_list list = types_fields(modules, field->method_table);
         types_next_field(&list, &each);) {
        if (holds_object(&each) && each.offset == field->offset) {
            text_append(text, ".");
            field_source_name(each.name, text);
            return;
        }
    }
}
