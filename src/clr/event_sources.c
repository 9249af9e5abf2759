/* EventListener has a static list of weak references to all sources. */
#include "clr/event_sources.h"

#include <string.h>

#include "base/alloc.h"
#include "clr/types.h"

enum { MOST_SOURCES = 4096, LONGEST_NAME = 1024, MOST_METHODS = 4096, MOST_PARAMETERS = 128 };
enum { HANDLE_TAGS = 3 };

uint64_t event_source_class(struct heap heap, const char *name)
{
    uint64_t listener = names_core_type(heap.names, "System.Diagnostics.Tracing.EventListener");
    uint64_t list = listener ? names_static_object(heap.names, listener, "s_EventSources") : 0;
    uint64_t items = object_pointer(heap, list, "_items");
    uint32_t count = MIN(array_length(heap, items), MOST_SOURCES);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t handle = object_pointer(heap, array_object(heap, items, i), "_taggedHandle");
        uint64_t source = memory_pointer(heap.memory, handle & ~(uint64_t)HANDLE_TAGS);
        AUTO(heap_release)
        char *own = string_text(heap, object_pointer(heap, source, "m_name"), LONGEST_NAME);
        if (strcmp(own, name) == 0)
            return object_type(heap, source);
    }
    return 0;
}

static struct type_definition definition_of(struct heap heap, uint64_t source_class)
{
    modules_begin(names_modules(heap.names));
    return types_definition(names_modules(heap.names), source_class);
}

bool event_source_has_loaded(struct heap heap, uint64_t source_class, const char *type)
{
    struct module *module = definition_of(heap, source_class).module;
    return module && types_find(names_modules(heap.names), module, type);
}

static uint32_t find_method(struct metadata *metadata, uint32_t type, const char *wanted)
{
    struct metadata_list methods = metadata_list(metadata, TYPE_DEF_METHODS, type);
    for (uint32_t at = methods.first; at < methods.end && at - methods.first < MOST_METHODS; at++) {
        char name[METADATA_MAX_NAME];
        uint32_t method = metadata_list_row(metadata, methods, at);
        if (strcmp(metadata_string(metadata, METHOD_DEF_NAME, method, name), wanted) == 0)
            return method;
    }
    return 0;
}

/* An enum's first field holds its value. */
static unsigned element_of_enum(struct metadata *metadata, uint32_t type)
{
    char name[METADATA_MAX_NAME];
    uint8_t bytes[16];
    struct metadata_list fields = metadata_list(metadata, TYPE_DEF_FIELDS, type);
    uint32_t field = metadata_list_row(metadata, fields, fields.first);
    if (strcmp(metadata_string(metadata, FIELD_NAME, field, name), "value__") != 0)
        return 0;
    struct cursor signature =
        metadata_blob_copy(metadata, FIELD_SIGNATURE, field, bytes, sizeof bytes);
    cursor_u8(&signature);
    return signature_element(&signature);
}

static struct event_parameter describe(struct metadata *metadata, struct cursor type)
{
    struct event_parameter parameter = {.element = signature_element(&type)};
    if (parameter.element == ELEMENT_VECTOR && signature_element(&type) != ELEMENT_U1)
        parameter.element = 0;
    if (parameter.element != ELEMENT_VALUE_TYPE)
        return parameter;
    uint32_t token = signature_token(&type);
    if (token_table(token) == TABLE_TYPE_DEF)
        parameter.element = element_of_enum(metadata, token_row(token));
    else
        type_text_reference(metadata, token, &parameter.structure);
    return parameter;
}

struct event_parameter *event_source_parameters(struct heap heap, uint64_t source_class,
                                                const char *event)
{
    struct type_definition type = definition_of(heap, source_class);
    if (!type.module || !type.row)
        return NULL;
    struct metadata *metadata = &type.module->metadata;
    metadata->failed = false;
    uint32_t method = find_method(metadata, type.row, event);
    if (!method)
        return NULL;
    uint8_t bytes[1024];
    struct method_signature signature = signature_of_method(
        metadata_blob_copy(metadata, METHOD_DEF_SIGNATURE, method, bytes, sizeof bytes));
    struct metadata_list rows = metadata_list(metadata, METHOD_DEF_PARAMS, method);
    struct event_parameter *parameters = NULL;
    for (uint32_t position = 1; position <= MIN(signature.count, MOST_PARAMETERS); position++) {
        char name[METADATA_MAX_NAME];
        struct event_parameter parameter =
            describe(metadata, signature_take_type(&signature.parameters));
        uint32_t row = metadata_take_param(metadata, &rows, position);
        parameter.name = xstrdup(metadata_string(metadata, PARAM_NAME, row, name));
        arrput(parameters, parameter);
    }
    if (metadata->failed || signature.parameters.failed)
        event_parameters_release(&parameters);
    return parameters;
}

void event_parameters_release(struct event_parameter **parameters)
{
    ARRAY_EACH (parameter, *parameters) {
        free(parameter->name);
        arrfree(parameter->structure);
    }
    arrfree(*parameters);
}
