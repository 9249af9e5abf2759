#include "host/names.h"

#include "base/text.h"
#include "base/text_add.h"
#include "metadata/type_text.h"

enum { MOST_ATTRIBUTES = 64, PARENT_IS_TYPE = 3, CONSTRUCTOR_IS_METHOD_DEF = 2 };

static void add_type(struct metadata *metadata, uint32_t token, char **text)
{
    if (token_table(token) == TABLE_TYPE_SPEC) {
        struct cursor type = module_blob(metadata, TYPE_SPEC_SIGNATURE, token_row(token));
        metadata->failed |= signature_element(&type) != ELEMENT_INSTANCE;
        signature_element(&type);
        token = signature_token(&type);
    }
    type_text_reference(metadata, token, text);
}

static uint32_t field_owner(struct metadata *metadata, uint32_t field)
{
    uint32_t type = metadata->tables[TABLE_TYPE_DEF].count;
    while (type && metadata_cell(metadata, TYPE_DEF_FIELDS, type) > field)
        type--;
    return type;
}

static void add_member(struct metadata *metadata, uint32_t type, enum metadata_column names,
                       uint32_t row, char **text)
{
    char name[METADATA_MAX_NAME];
    add_type(metadata, type, text);
    text_add(text, "::");
    text_add(text, metadata_string(metadata, names, row, name));
}

static void add_token(struct metadata *metadata, uint32_t token, char **text)
{
    static const uint8_t parents[8] = {TABLE_TYPE_DEF, TABLE_TYPE_REF, [4] = TABLE_TYPE_SPEC};
    uint32_t row = token_row(token), coded;
    switch (token_table(token)) {
    case TABLE_METHOD_SPEC:
        coded = metadata_cell(metadata, METHOD_SPEC_METHOD, row);
        add_token(metadata, token_of(coded % 2 ? TABLE_MEMBER_REF : TABLE_METHOD_DEF, coded / 2),
                  text);
        break;
    case TABLE_METHOD_DEF:
        add_member(metadata, token_of(TABLE_TYPE_DEF, metadata_method_owner(metadata, row)),
                   METHOD_DEF_NAME, row, text);
        break;
    case TABLE_FIELD:
        add_member(metadata, token_of(TABLE_TYPE_DEF, field_owner(metadata, row)), FIELD_NAME, row,
                   text);
        break;
    case TABLE_MEMBER_REF:
        coded = metadata_cell(metadata, MEMBER_REF_CLASS, row);
        add_member(metadata, token_of(parents[coded % 8], coded / 8), MEMBER_REF_NAME, row, text);
        break;
    default:
        add_type(metadata, token, text);
    }
}

bool names_of_token(const struct clrlens_module *module, uint32_t token, char *name,
                    size_t capacity)
{
    struct metadata metadata = module_metadata(module);
    AUTO(array_release) char *text = NULL;
    add_token(&metadata, token, &text);
    return !metadata.failed && (size_t)snprintf(name, capacity, "%s", text) < capacity;
}

uint32_t names_find_field(struct metadata *metadata, uint32_t type, const char *name)
{
    struct metadata_list fields = metadata_list(metadata, TYPE_DEF_FIELDS, type);
    for (uint32_t position = fields.first; position < fields.end; position++) {
        char own[METADATA_MAX_NAME];
        uint32_t field = metadata_list_row(metadata, fields, position);
        if (strcmp(metadata_string(metadata, FIELD_NAME, field, own), name) == 0)
            return field;
    }
    return 0;
}

uint32_t names_find_method(struct metadata *metadata, uint32_t type, const char *name,
                           uint32_t parameter_count)
{
    struct metadata_list methods = metadata_list(metadata, TYPE_DEF_METHODS, type);
    for (uint32_t position = methods.first; position < methods.end; position++) {
        char own[METADATA_MAX_NAME];
        uint32_t method = metadata_list_row(metadata, methods, position);
        if (strcmp(metadata_string(metadata, METHOD_DEF_NAME, method, own), name) != 0)
            continue;
        struct cursor signature = module_blob(metadata, METHOD_DEF_SIGNATURE, method);
        if (signature_of_method(signature).count == parameter_count)
            return method;
    }
    return 0;
}

uint32_t names_find_attribute(const struct clrlens_module *module, uint32_t token, const char *type)
{
    struct metadata metadata = module_metadata(module);
    uint32_t parent =
        token_row(token) << 5 | (token_table(token) == TABLE_TYPE_DEF) * PARENT_IS_TYPE;
    uint32_t row = 0;
    for (int count = 0; count < MOST_ATTRIBUTES; count++) {
        row = metadata_find(&metadata, CUSTOM_ATTRIBUTE_PARENT, parent, row);
        if (!row)
            break;
        uint32_t coded = metadata_cell(&metadata, CUSTOM_ATTRIBUTE_CONSTRUCTOR, row);
        bool is_own = coded % 8 == CONSTRUCTOR_IS_METHOD_DEF;
        AUTO(array_release) char *name = NULL;
        add_token(&metadata, token_of(is_own ? TABLE_METHOD_DEF : TABLE_MEMBER_REF, coded / 8),
                  &name);
        if (text_starts_with(name, type) && name[strlen(type)] == ':')
            return row;
    }
    return 0;
}
