/* The C# compiler names what it generates <ORIGIN>KIND, after the method that it came from:
 *
 *   <Add>b__3_0          a lambda, in the same type or in a nested <>c or <>c__DisplayClass3_0
 *   <Add>g__Check|3_0    a local function, likewise
 *   <Add>d__3            a nested type whose MoveNext is the body of an async method or iterator
 *   <Main>$              top-level statements
 *
 * ORIGIN may itself be such a name. A generated type has the generic parameters of the type around
 * it, followed by those of the method that it came from. */
#include "metadata/method_text.h"

#include "base/text.h"
#include "base/text_add.h"
#include "metadata/language_names.h"
#include "metadata/type_text.h"

enum { LONGEST_BLOB = 4096, MOST_ATTRIBUTES = 64 };

/* Cuts a generated name in two: ORIGIN is then at name + 1. Returns KIND, or NULL. */
static char *split_generated(char *name)
{
    int depth = 0;
    for (char *at = name; name[0] == '<' && *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (!depth) {
            *at = 0;
            return at + 1;
        }
    }
    return NULL;
}

bool add_source_method(const char *name, char **text)
{
    char parts[METADATA_MAX_NAME];
    char *kind = name[0] == '<' ? split_generated(strcpy(parts, name)) : NULL;
    if (!kind || !parts[1])
        return false;
    bool lambda = text_starts_with(kind, "b__"), local = text_starts_with(kind, "g__");
    if (!lambda && !local && *kind && strcmp(kind, "$") != 0)
        return false;
    text_add(text, strcmp(parts + 1, "<Main>$") == 0 ? "Main" : parts + 1);
    if (lambda) {
        text_add(text, ".lambda#");
        text_add(text, strrchr(kind, '_') + 1);
    } else if (local) {
        text_add(text, ".");
        text_add_part(text, kind + 3, strcspn(kind + 3, "|"));
    }
    return true;
}

/* Whether an attribute of the method, such as [AsyncStateMachine], names this nested type. */
static bool names_state_machine(struct metadata *metadata, uint32_t method, const char *machine)
{
    AUTO(heap_release) char *nested = xasprintf("+%s", machine);
    /* In a type's name as an attribute holds it, commas are escaped: compare from the last one. */
    const char *wanted = strrchr(nested, ',') ? strrchr(nested, ',') : nested;
    uint32_t row = 0;
    for (int count = 0; count < MOST_ATTRIBUTES; count++) {
        row = metadata_find(metadata, CUSTOM_ATTRIBUTE_PARENT, method << 5, row);
        if (!row)
            break;
        uint8_t bytes[LONGEST_BLOB];
        struct cursor value =
            metadata_blob_copy(metadata, CUSTOM_ATTRIBUTE_VALUE, row, bytes, sizeof bytes);
        const uint8_t *found = memmem(bytes, value.size, wanted, strlen(wanted));
        struct cursor after = value;
        cursor_seek(&after, found ? found - bytes + strlen(wanted) : SIZE_MAX);
        uint8_t next = cursor_u8(&after);
        if (!after.failed && (next == 0 || next == ','))
            return true;
    }
    return false;
}

/* A type's name cannot hold the dots of an explicit implementation, so it has dashes instead. */
static bool is_origin(const char *origin, const char *method)
{
    while (*origin && (*origin == *method || (*origin == '-' && *method == '.')))
        origin++, method++;
    return !*origin && !*method;
}

/* The method of `outer` whose body moved into its nested type `machine`, or 0. */
static uint32_t find_kickoff(struct metadata *metadata, uint32_t outer, uint32_t machine)
{
    char whole[METADATA_MAX_NAME], parts[METADATA_MAX_NAME], name[METADATA_MAX_NAME];
    metadata_string(metadata, TYPE_DEF_NAME, machine, whole);
    const char *kind = split_generated(strcpy(parts, whole));
    if (!kind || *kind != 'd')
        return 0;
    uint32_t namesake = 0, namesakes = 0;
    struct metadata_list methods = metadata_list(metadata, TYPE_DEF_METHODS, outer);
    for (uint32_t position = methods.first; position < methods.end; position++) {
        uint32_t method = metadata_list_row(metadata, methods, position);
        if (!is_origin(parts + 1, metadata_string(metadata, METHOD_DEF_NAME, method, name)))
            continue;
        if (names_state_machine(metadata, method, whole))
            return method;
        namesake = method;
        namesakes++;
    }
    return namesakes == 1 ? namesake : 0;
}

/* Steps out of the types that hold a closure's variables. */
static uint32_t type_in_source(struct metadata *metadata, uint32_t type)
{
    char name[METADATA_MAX_NAME];
    uint32_t outer = metadata_outer_type(metadata, type);
    return outer && text_starts_with(metadata_string(metadata, TYPE_DEF_NAME, type, name), "<>c")
               ? outer
               : type;
}

static size_t count_parameters(struct metadata *metadata, uint32_t type)
{
    AUTO(texts_release) char **names = NULL;
    type_text_parameters(metadata, TABLE_TYPE_DEF, type, &names);
    return arrlenu(names);
}

static char **generic_arguments(struct metadata *metadata, uint32_t type, uint32_t method,
                                char *const *known)
{
    char **arguments = NULL;
    type_text_parameters(metadata, TABLE_TYPE_DEF, type, &arguments);
    type_text_parameters(metadata, TABLE_METHOD_DEF, method, &arguments);
    for (size_t i = 0; arrlenu(known) == arrlenu(arguments) && i < arrlenu(known); i++) {
        if (known[i]) {
            ARRAY_CLEAR(arguments[i]);
            text_add(&arguments[i], known[i]);
        }
    }
    return arguments;
}

struct method_origin method_text_name(struct metadata *metadata, uint32_t type, uint32_t method,
                                      char **text)
{
    char name[METADATA_MAX_NAME];
    metadata_string(metadata, METHOD_DEF_NAME, method, name);
    uint32_t outer = strcmp(name, "MoveNext") == 0 ? metadata_outer_type(metadata, type) : 0;
    uint32_t kickoff = outer ? find_kickoff(metadata, outer, type) : 0;
    if (kickoff) {
        type = outer;
        method = kickoff;
        metadata_string(metadata, METHOD_DEF_NAME, method, name);
    }
    AUTO(array_release) char *source_method = NULL;
    uint32_t source_type =
        add_source_method(name, &source_method) ? type_in_source(metadata, type) : type;
    type_text_name(metadata, source_type, TYPE_SOURCE, text);
    struct method_origin origin = {type, method, source_type, arrlenu(*text)};
    text_add(text, ".");
    text_add(text, source_method ? source_method : name);
    return origin;
}

bool method_text_read(struct metadata *metadata, uint32_t type, uint32_t method,
                      char *const *arguments, struct method_text *text)
{
    metadata->failed = false;
    char name[METADATA_MAX_NAME];
    type_text_name(metadata, type, TYPE_EXACT, &text->metadata_name);
    text_add(&text->metadata_name, ".");
    text_add(&text->metadata_name, metadata_string(metadata, METHOD_DEF_NAME, method, name));
    AUTO(texts_release) char **generics = generic_arguments(metadata, type, method, arguments);

    struct method_origin origin = method_text_name(metadata, type, method, &text->name);
    type = origin.type;
    method = origin.method;
    uint32_t source_type = origin.source_type;
    char *in_source = language_source_name(text->name);
    if (in_source) {
        arrfree(text->name);
        text->name = in_source;
    }
    if (strcmp(text->name, text->metadata_name) == 0)
        arrfree(text->metadata_name);

    size_t of_type = generics ? count_parameters(metadata, type) : 0;
    size_t of_source_type = source_type == type ? of_type : count_parameters(metadata, source_type);
    if (metadata->failed || !*name || MAX(of_type, of_source_type) > arrlenu(generics))
        return false;
    texts_join(generics, 0, of_source_type, &text->type_arguments);
    texts_join(generics, of_source_type, arrlenu(generics), &text->method_arguments);

    uint8_t bytes[LONGEST_BLOB];
    struct signature_scope scope = {
        .metadata = metadata, .method = method, .arguments = generics, .type_arguments = of_type};
    struct cursor signature =
        metadata_blob_copy(metadata, METHOD_DEF_SIGNATURE, method, bytes, sizeof bytes);
    if (!type_text_signature(&scope, signature, &text->signature))
        arrfree(text->signature);
    return true;
}

void method_text_release(struct method_text *text)
{
    arrfree(text->name);
    arrfree(text->metadata_name);
    arrfree(text->type_arguments);
    arrfree(text->method_arguments);
    arrfree(text->signature);
}
