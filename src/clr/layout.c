/* The descriptor is a struct: +0 magic, +12 u32 length of its JSON, +16 the JSON, +32 an array of
 * addresses. In the JSON, types.TYPE.FIELD is OFFSET or [OFFSET, type], and a global's address is
 * globals.NAME = [[INDEX], type] or [INDEX]. */
#include "clr/layout.h"

#include "base/alloc.h"

enum { LONGEST_DESCRIPTOR = 1 << 20 };

bool layout_source_open(struct layout_source *source, const struct elf_image *runtime,
                        unsigned major)
{
    struct memory *memory = runtime->memory;
    *source = (struct layout_source){
        .memory = memory, .major = major, .dac_table = elf_export(runtime, "g_dacTable")};
    if (major < 10)
        return major >= 8 && source->dac_table;
    uint64_t header = elf_export(runtime, "DotNetRuntimeContractDescriptor");
    uint32_t length = memory_u32(memory, header + 12);
    if (!header || length > LONGEST_DESCRIPTOR)
        return false;
    AUTO(heap_release) char *text = xrealloc(NULL, length);
    memory_read(memory, memory_u64(memory, header + 16), text, length);
    source->descriptor = json_loadb(text, length, JSON_DISABLE_EOF_CHECK, NULL);
    source->pointer_data = memory_u64(memory, header + 32);
    return source->descriptor != NULL;
}

void layout_source_close(struct layout_source *source)
{
    json_decref(source->descriptor);
    source->descriptor = NULL;
}

/* The number that a value is, or that its innermost first element is. */
static uint32_t leading_number(const json_t *value)
{
    while (json_is_array(value))
        value = json_array_get(value, 0);
    return json_is_integer(value) ? (uint32_t)json_integer_value(value) : LAYOUT_NONE;
}

static uint32_t row_value(const struct layout_source *source, const struct layout_row *row)
{
    if (!source->descriptor)
        return source->major == 8 ? row->on_8 : row->on_9;
    const json_t *type = json_object_get(json_object_get(source->descriptor, "types"), row->type);
    uint32_t value = leading_number(json_object_get(type, row->field));
    return value == LAYOUT_NONE && source->major == 10 ? row->on_10 : value;
}

const struct layout_row *layout_fill(const struct layout_source *source,
                                     const struct layout_row *rows, size_t count, void *layout)
{
    const struct layout_row *missing = NULL;
    for (const struct layout_row *row = rows; row < rows + count; row++) {
        uint32_t value = row_value(source, row);
        *(uint32_t *)((char *)layout + row->member) = value;
        if (value == LAYOUT_NONE && !missing)
            missing = row;
    }
    return missing;
}

uint64_t layout_global(const struct layout_source *source, const char *name, uint32_t slot_on_8,
                       uint32_t slot_on_9)
{
    uint64_t table = source->dac_table;
    uint32_t slot = source->major == 8 ? slot_on_8 : slot_on_9;
    if (source->descriptor) {
        table = source->pointer_data;
        slot =
            leading_number(json_object_get(json_object_get(source->descriptor, "globals"), name));
    }
    return slot == LAYOUT_NONE ? 0 : memory_u64(source->memory, table + (uint64_t)slot * 8);
}
