#include "tracing/state_machine.h"

#include "base/alloc.h"
#include "base/text.h"
#include "metadata/type_text.h"

#define BUILDERS_NAMESPACE "System.Runtime.CompilerServices."

/* Each of these begins with its task, but the void one, whose synchronization context comes first.
 * A pooled state machine is no task, and has no id. */
static const struct {
    const char *name;
    unsigned task_offset;
    enum async_key key;
} BUILDERS[] = {
    {BUILDERS_NAMESPACE "AsyncTaskMethodBuilder", 0, KEY_TASK_ID},
    {BUILDERS_NAMESPACE "AsyncValueTaskMethodBuilder", 0, KEY_TASK_ID},
    {BUILDERS_NAMESPACE "AsyncVoidMethodBuilder", 8, KEY_TASK_ID},
    {BUILDERS_NAMESPACE "PoolingAsyncValueTaskMethodBuilder", 0, KEY_HASH_CODE},
};

static uint32_t find_builder(struct metadata *metadata, uint32_t type)
{
    struct metadata_list fields = metadata_list(metadata, TYPE_DEF_FIELDS, type);
    for (uint32_t position = fields.first; position < fields.end; position++) {
        char name[METADATA_MAX_NAME];
        uint32_t field = metadata_list_row(metadata, fields, position);
        if (strcmp(metadata_string(metadata, FIELD_NAME, field, name), BUILDER_FIELD) == 0)
            return field;
    }
    return 0;
}

bool state_machine_read(const struct clrlens_module *module, uint32_t move_next,
                        struct state_machine *machine)
{
    struct metadata metadata = module_metadata(module);
    uint32_t field =
        find_builder(&metadata, metadata_method_owner(&metadata, token_row(move_next)));
    struct cursor type = module_blob(&metadata, FIELD_SIGNATURE, field);
    cursor_u8(&type);
    bool is_generic = signature_element(&type) == ELEMENT_INSTANCE;
    if (is_generic)
        signature_element(&type);
    AUTO(array_release) char *name = NULL;
    type_text_reference(&metadata, signature_token(&type), &name);
    *machine = (struct state_machine){.builder = token_of(TABLE_FIELD, field)};
    if (is_generic && metadata_compressed(&type) == 1)
        machine->result = signature_take_type(&type);
    for (size_t i = 0; i < COUNT_OF(BUILDERS) && !type.failed && !metadata.failed; i++) {
        if (text_starts_with(name, BUILDERS[i].name) &&
            strcmp(name + strlen(BUILDERS[i].name), is_generic ? "`1" : "") == 0) {
            machine->task_offset = BUILDERS[i].task_offset;
            machine->key = BUILDERS[i].key;
            return true;
        }
    }
    return false;
}
