#include "metadata/type_text.h"

#include "base/text.h"
#include "base/text_add.h"

enum { SCOPE_TYPE_REF = 3, MOST_GENERIC_PARAMETERS = 256, HIGHEST_RANK = 32 };

/* clang-format off */
/* By element type. Decimal has none, so it takes the unused 0. */
static const struct {
    const char *keyword, *name;
} KEYWORDS[] = {
    {"decimal", "Decimal"}, {"void", "Void"}, {"bool", "Boolean"}, {"char", "Char"},
    {"sbyte", "SByte"}, {"byte", "Byte"}, {"short", "Int16"}, {"ushort", "UInt16"},
    {"int", "Int32"}, {"uint", "UInt32"}, {"long", "Int64"}, {"ulong", "UInt64"},
    {"float", "Single"}, {"double", "Double"}, {"string", "String"},
    [0x16] = {"TypedReference", "TypedReference"},
    [0x18] = {"nint", "IntPtr"}, {"nuint", "UIntPtr"},
    [0x1c] = {"object", "Object"},
};
/* clang-format on */

const char *type_text_keyword(unsigned element_type)
{
    return element_type && element_type < COUNT_OF(KEYWORDS) ? KEYWORDS[element_type].keyword
                                                             : NULL;
}

static const char *keyword_or_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(KEYWORDS); i++)
        if (KEYWORDS[i].name && strcmp(KEYWORDS[i].name, name) == 0)
            return KEYWORDS[i].keyword;
    return name;
}

/* Drops the `2 of a generic type, and the <File>F0123ABCD__ of a type local to a file. */
static const char *source_spelling(char *name)
{
    char *arity = strrchr(name, '`');
    if (arity && arity[1] && !arity[1 + strspn(arity + 1, "0123456789")])
        *arity = 0;
    const char *hash = name[0] == '<' ? strstr(name, ">F") : NULL;
    if (!hash)
        return name;
    hash += 2 + strspn(hash + 2, "0123456789ABCDEF");
    return hash[0] == '_' && hash[1] == '_' ? hash + 2 : name;
}

static uint32_t enclosing(struct metadata *metadata, enum metadata_column names, uint32_t row)
{
    if (names == TYPE_DEF_NAME)
        return metadata_outer_type(metadata, row);
    uint32_t scope = metadata_cell(metadata, TYPE_REF_SCOPE, row);
    return scope % 4 == SCOPE_TYPE_REF ? scope / 4 : 0;
}

/* TypeDef and TypeRef both keep the namespace in the column after `names`. */
static void add_name(struct metadata *metadata, enum metadata_column names, uint32_t row,
                     enum type_style style, char **text)
{
    uint32_t nest[DEEPEST_TYPE];
    unsigned depth = 0;
    do {
        nest[depth++] = row;
        row = enclosing(metadata, names, row);
    } while (row && depth < DEEPEST_TYPE);
    metadata->failed |= row != 0;

    char name[METADATA_MAX_NAME];
    metadata_string(metadata, names + 1, nest[depth - 1], name);
    bool may_be_keyword = style == TYPE_SHORT && depth == 1 && strcmp(name, "System") == 0;
    if (*name && style != TYPE_SHORT) {
        text_add(text, name);
        text_add(text, ".");
    }
    while (depth--) {
        metadata->failed |= !*metadata_string(metadata, names, nest[depth], name);
        const char *shown = style == TYPE_EXACT ? name : source_spelling(name);
        text_add(text, may_be_keyword ? keyword_or_name(shown) : shown);
        text_add(text, depth ? "+" : "");
    }
}

void type_text_name(struct metadata *metadata, uint32_t type, enum type_style style, char **text)
{
    add_name(metadata, TYPE_DEF_NAME, type, style, text);
}

uint32_t type_text_find(struct metadata *metadata, const char *name)
{
    for (uint32_t row = 1; row <= metadata->tables[TABLE_TYPE_DEF].count; row++) {
        char own[METADATA_MAX_NAME];
        if (!text_ends_with(name, metadata_string(metadata, TYPE_DEF_NAME, row, own)))
            continue;
        AUTO(array_release) char *whole = NULL;
        type_text_name(metadata, row, TYPE_EXACT, &whole);
        if (strcmp(whole, name) == 0)
            return row;
    }
    return 0;
}

void type_text_reference(struct metadata *metadata, uint32_t token, char **text)
{
    metadata->failed |=
        token_table(token) != TABLE_TYPE_DEF && token_table(token) != TABLE_TYPE_REF;
    add_name(metadata, token_table(token) == TABLE_TYPE_REF ? TYPE_REF_NAME : TYPE_DEF_NAME,
             token_row(token), TYPE_EXACT, text);
}

const char *type_text_system_name(unsigned element_type)
{
    return KEYWORDS[element_type].name;
}

unsigned type_text_element(const char *name)
{
    for (unsigned element = 1; element < COUNT_OF(KEYWORDS); element++)
        if (KEYWORDS[element].name && strcmp(KEYWORDS[element].name, name) == 0)
            return element;
    return 0;
}

void type_text_parameters(struct metadata *metadata, enum metadata_table table, uint32_t row,
                          char ***names)
{
    uint32_t owner = row * 2 + (table == TABLE_METHOD_DEF), found = 0;
    for (int count = 0; count < MOST_GENERIC_PARAMETERS; count++) {
        found = metadata_find(metadata, GENERIC_PARAM_OWNER, owner, found);
        if (!found)
            return;
        char name[METADATA_MAX_NAME], *text = NULL;
        text_add(&text, metadata_string(metadata, GENERIC_PARAM_NAME, found, name));
        arrput(*names, text);
    }
    metadata->failed = true;
}

void texts_release(char ***texts)
{
    ARRAY_EACH (text, *texts)
        arrfree(*text);
    arrfree(*texts);
}

void texts_join(char *const *texts, size_t first, size_t end, char **text)
{
    for (size_t i = first; i < end; i++) {
        text_add(text, i > first ? ", " : "");
        text_add(text, texts[i]);
    }
}

struct reader {
    const struct signature_scope *scope;
    struct cursor in;
    unsigned depth;
};

static void add_type(struct reader *reader, char **text);

/* Reads up to the first parameter, and returns their number. */
static uint32_t read_head(struct reader *reader, char **result)
{
    if (cursor_u8(&reader->in) & CONVENTION_GENERIC)
        metadata_compressed(&reader->in);
    uint32_t count = metadata_compressed(&reader->in);
    add_type(reader, result);
    return count;
}

static void add_types(struct reader *reader, uint32_t count, char **text)
{
    for (uint32_t i = 0; i < count && !reader->in.failed; i++) {
        text_add(text, i ? ", " : "");
        add_type(reader, text);
    }
}

static void add_named_type(struct reader *reader, char **text)
{
    uint32_t token = metadata_compressed(&reader->in);
    if (!reader->scope->metadata || token % 4 > 1)
        reader->in.failed = true;
    else
        add_name(reader->scope->metadata, token % 4 ? TYPE_REF_NAME : TYPE_DEF_NAME, token / 4,
                 TYPE_SHORT, text);
}

static void add_argument(struct reader *reader, size_t first, size_t end, char **text)
{
    size_t position = first + metadata_compressed(&reader->in);
    if (position < end)
        text_add(text, reader->scope->arguments[position]);
    else
        reader->in.failed = true;
}

static void add_array_shape(struct cursor *in, char **text)
{
    uint32_t rank = metadata_compressed(in);
    in->failed |= rank > HIGHEST_RANK;
    text_add(text, "[");
    for (uint32_t i = 1; i < rank && !in->failed; i++)
        text_add(text, ",");
    text_add(text, "]");
    for (int list = 0; list < 2; list++) /* sizes, then lower bounds */
        for (uint32_t left = metadata_compressed(in); left && !in->failed; left--)
            metadata_compressed(in);
}

static void add_function_pointer(struct reader *reader, char **text)
{
    AUTO(array_release) char *result = NULL;
    text_add(&result, "");
    uint32_t count = read_head(reader, &result);
    text_add(text, "delegate*<");
    add_types(reader, count, text);
    text_add(text, count ? ", " : "");
    text_add(text, result);
    text_add(text, ">");
}

static void add_element(struct reader *reader, uint8_t element, char **text)
{
    const struct signature_scope *scope = reader->scope;
    switch (element) {
    case ELEMENT_POINTER:
    case ELEMENT_VECTOR:
        add_type(reader, text);
        text_add(text, element == ELEMENT_POINTER ? "*" : "[]");
        break;
    case ELEMENT_BY_REF:
        text_add(text, "ref ");
        add_type(reader, text);
        break;
    case ELEMENT_VALUE_TYPE:
    case ELEMENT_CLASS:
        add_named_type(reader, text);
        break;
    case ELEMENT_TYPE_PARAMETER:
        add_argument(reader, 0, scope->type_arguments, text);
        break;
    case ELEMENT_METHOD_PARAMETER:
        add_argument(reader, scope->type_arguments, arrlenu(scope->arguments), text);
        break;
    case ELEMENT_ARRAY:
        add_type(reader, text);
        add_array_shape(&reader->in, text);
        break;
    case ELEMENT_INSTANCE:
        add_type(reader, text);
        text_add(text, "<");
        add_types(reader, metadata_compressed(&reader->in), text);
        text_add(text, ">");
        break;
    case ELEMENT_FUNCTION:
        add_function_pointer(reader, text);
        break;
    case ELEMENT_RUNTIME_TYPE:
        if (!scope->runtime_type ||
            !scope->runtime_type(scope->context, cursor_u64(&reader->in), text))
            reader->in.failed = true;
        break;
    default:
        if (type_text_keyword(element))
            text_add(text, type_text_keyword(element));
        else
            reader->in.failed = true;
    }
}

static void add_type(struct reader *reader, char **text)
{
    reader->in.failed |= reader->depth == DEEPEST_TYPE || arrlenu(*text) > LONGEST_TYPE_TEXT;
    if (reader->in.failed)
        return;
    reader->depth++;
    add_element(reader, signature_element(&reader->in), text);
    reader->depth--;
}

static void add_parameter(struct reader *reader, uint32_t param, char **text)
{
    struct metadata *metadata = reader->scope->metadata;
    struct cursor ahead = reader->in;
    if (param && signature_element(&ahead) == ELEMENT_BY_REF) {
        uint32_t flags = metadata_cell(metadata, PARAM_FLAGS, param) & (PARAM_IN | PARAM_OUT);
        if (flags == PARAM_OUT)
            text_add(text, "out ");
        else
            text_add(text, flags == PARAM_IN ? "in " : "ref ");
        reader->in = ahead;
    }
    add_type(reader, text);
    char name[METADATA_MAX_NAME];
    if (param && *metadata_string(metadata, PARAM_NAME, param, name)) {
        text_add(text, " ");
        text_add(text, name);
    }
}

bool type_text_signature(const struct signature_scope *scope, struct cursor signature, char **text)
{
    struct reader reader = {scope, signature, 0};
    AUTO(array_release) char *result = NULL;
    uint32_t count = read_head(&reader, &result);
    struct metadata_list params = {0};
    if (scope->method)
        params = metadata_list(scope->metadata, METHOD_DEF_PARAMS, scope->method);
    text_add(text, "(");
    for (uint32_t position = 1; position <= count && !reader.in.failed; position++) {
        text_add(text, position > 1 ? ", " : "");
        add_parameter(&reader, metadata_take_param(scope->metadata, &params, position), text);
    }
    text_add(text, ")");
    return !reader.in.failed && !(scope->metadata && scope->metadata->failed);
}

char *type_text_split(struct metadata *metadata, struct cursor type, struct cursor *arguments)
{
    char *name = NULL;
    text_add(&name, "");
    *arguments = (struct cursor){0};
    uint8_t element = signature_element(&type);
    bool is_generic = element == ELEMENT_INSTANCE;
    if (is_generic)
        element = signature_element(&type);
    if (element != ELEMENT_CLASS && element != ELEMENT_VALUE_TYPE)
        return name;
    type_text_reference(metadata, signature_token(&type), &name);
    char *mark = is_generic ? strrchr(name, '`') : NULL;
    if (mark && !strchr(mark, '+')) {
        *mark = 0;
        arrsetlen(name, (size_t)(mark - name));
    }
    if (is_generic && metadata_compressed(&type))
        *arguments = cursor_take(&type, cursor_left(&type));
    return name;
}
