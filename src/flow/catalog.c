#include "flow/catalog.h"

#include <ctype.h>

#include "base/cursor.h"
#include "base/text.h"
#include "export/json.h"
#include "os/process.h"

enum { MOST_REASONS = 64 };

bool name_suggests_secret(const char *name)
{
    static const char *const parts[] = {
        "password", "passwd",    "passphrase", "pwd",        "secret",           "token",
        "apikey",   "accesskey", "privatekey", "signingkey", "encryptionkey",    "credential",
        "cookie",   "bearer",    "jwt",        "cardnumber", "connectionstring", "authorization",
    };
    static const char *const wholes[] = {"pass", "pin", "otp", "cvv", "cvc", "ssn", "auth"};
    char letters[256];
    size_t length = 0;
    for (; *name && length < sizeof letters - 1; name++)
        if (isalpha((unsigned char)*name))
            letters[length++] = (char)tolower((unsigned char)*name);
    letters[length] = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(letters, parts[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(wholes); i++)
        if (strcmp(letters, wholes[i]) == 0)
            return true;
    return false;
}

static char *read_text(struct cursor *in)
{
    char *text = xstrdup(cursor_string(in));
    text_repair(text);
    return text;
}

/* Takes `text`. */
static struct label label_of(char *text)
{
    return (struct label){text, json_to_text(json_string(text)), name_suggests_secret(text)};
}

/* <Name>k__BackingField holds the property Name, and <name>P a primary constructor's parameter. */
static struct label read_label(struct cursor *in)
{
    char *text = read_text(in), *end = text[0] == '<' ? strchr(text, '>') : NULL;
    if (end && end > text + 1) {
        *end = 0;
        memmove(text, text + 1, (size_t)(end - text));
    }
    return label_of(text);
}

static void label_release(struct label *label)
{
    free(label->text);
    free(label->json);
}

static void method_destroy(struct traced_method *method)
{
    if (!method)
        return;
    ARRAY_EACH (parameter, method->parameters)
        label_release(&parameter->label);
    arrfree(method->parameters);
    free(method);
}

static void read_method(struct catalog *catalog, struct cursor *in)
{
    uint32_t id = cursor_u32(in);
    if (id >= METHOD_IDS || catalog_method(catalog, id))
        return;
    struct traced_method *method = xcalloc(1, sizeof *method);
    method->flags = cursor_u8(in);
    struct frame frame = {.kind = FRAME_MANAGED,
                          .application = (method->flags & METHOD_IS_APPLICATION) != 0,
                          .library = (method->flags & METHOD_IS_LIBRARY) != 0};
    uint32_t *texts[] = {&frame.name,           &frame.module,           &frame.metadata_name,
                         &frame.type_arguments, &frame.method_arguments, &frame.signature};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = tables_add_string(catalog->tables, cursor_string(in));
    method->frame = tables_add_frame(catalog->tables, &frame);
    const char *name = tables_string(catalog->tables, frame.name), *dot = strrchr(name, '.');
    name = dot ? dot + 1 : name;
    bool is_accessor = text_starts_with(name, "get_") || text_starts_with(name, "set_");
    method->is_secret = name_suggests_secret(name + 4 * is_accessor);
    for (unsigned left = cursor_u8(in); left && !in->failed; left--) {
        struct traced_parameter parameter = {.passing = cursor_u8(in)};
        parameter.label = read_label(in);
        parameter.label.is_secret |=
            method->is_secret && strcmp(parameter.label.text, "value") == 0;
        method->passes_out |= (parameter.passing & PASSES_OUT) != 0;
        arrput(method->parameters, parameter);
    }
    while (arrlenu(catalog->methods) <= id)
        arrput(catalog->methods, NULL);
    method->index = catalog->method_count++;
    catalog->methods[id] = method;
}

static void type_destroy(struct traced_type *type)
{
    if (!type)
        return;
    ARRAY_EACH (field, type->fields)
        label_release(&field->label);
    ARRAY_EACH (member, type->members)
        free(member->name);
    arrfree(type->fields);
    arrfree(type->members);
    label_release(&type->name);
    free(type->exact_name);
    free(type->short_name);
    free(type);
}

static void read_type(struct catalog *catalog, struct cursor *in)
{
    uint16_t id = cursor_u16(in);
    if (catalog_type(catalog, id))
        return;
    struct traced_type *type = xcalloc(1, sizeof *type);
    type->flags = cursor_u8(in);
    type->element = cursor_u8(in);
    type->length = cursor_u32(in);
    type->item_size = cursor_u32(in);
    type->exact_name = read_text(in);
    type->name = label_of(read_text(in));
    type->short_name = read_text(in);
    for (unsigned left = cursor_u16(in); left && !in->failed; left--) {
        struct traced_field field = {.label = read_label(in)};
        field.offset = cursor_u32(in);
        field.element = cursor_u8(in);
        field.type = cursor_u16(in);
        arrput(type->fields, field);
    }
    for (unsigned left = cursor_u16(in); left && !in->failed; left--) {
        struct enum_member member = {.name = read_text(in)};
        member.value = cursor_u64(in);
        arrput(type->members, member);
    }
    while (arrlenu(catalog->types) <= id)
        arrput(catalog->types, NULL);
    catalog->types[id] = type;
}

static void read_left_alone(struct catalog *catalog, struct cursor *in)
{
    AUTO(heap_release) char *reason = read_text(in);
    size_t at = 0;
    while (at < arrlenu(catalog->left_alone) && strcmp(catalog->left_alone[at].reason, reason) != 0)
        at++;
    if (at == arrlenu(catalog->left_alone) && at <= MOST_REASONS)
        arrput(
            catalog->left_alone,
            ((struct left_alone){.reason = xstrdup(at < MOST_REASONS ? reason : "other reasons")}));
    arrput(catalog->left_alone[MIN(at, MOST_REASONS)].names, read_text(in));
}

static void read_release(struct catalog *catalog, struct cursor *in)
{
    uint32_t id = cursor_u32(in);
    enum release_cause cause = cursor_u8(in);
    uint64_t ticks = cursor_u64(in);
    if (!catalog_method(catalog, id) || catalog->methods[id]->released_ticks || !ticks)
        return;
    catalog->methods[id]->released_ticks = ticks;
    arrput(catalog->releases, ((struct release){catalog->methods[id], cause}));
}

void catalog_update(struct catalog *catalog, const struct flow_ring *ring)
{
    size_t size = ring->catalog_size;
    if (size <= catalog->size_read || size > CATALOG_SIZE)
        return;
    /* A copy, as the target could change the bytes between two looks at them. */
    AUTO(array_release) uint8_t *copy = NULL;
    bytes_append(&copy, ring->catalog + catalog->size_read, size - catalog->size_read);
    catalog->size_read = size;
    for (struct cursor all = cursor_over(copy, arrlenu(copy)); cursor_left(&all);) {
        struct cursor in = cursor_take(&all, cursor_u32(&all));
        uint8_t kind = cursor_u8(&in);
        if (kind == CATALOG_METHOD) {
            read_method(catalog, &in);
        } else if (kind == CATALOG_TYPE) {
            read_type(catalog, &in);
        } else if (kind == CATALOG_LEFT_ALONE) {
            read_left_alone(catalog, &in);
        } else if (kind == CATALOG_RELEASED) {
            read_release(catalog, &in);
        } else if (kind == CATALOG_ADVICE) {
            free(catalog->advice);
            catalog->advice = read_text(&in);
        }
    }
}

void catalog_release(struct catalog *catalog)
{
    ARRAY_EACH (method, catalog->methods)
        method_destroy(*method);
    ARRAY_EACH (type, catalog->types)
        type_destroy(*type);
    ARRAY_EACH (group, catalog->left_alone) {
        free(group->reason);
        strings_release(&group->names);
    }
    arrfree(catalog->methods);
    arrfree(catalog->types);
    arrfree(catalog->left_alone);
    arrfree(catalog->releases);
    free(catalog->advice);
}

const struct traced_field *type_field(const struct traced_type *type, const char *name)
{
    ARRAY_EACH (field, type->fields)
        if (strcmp(field->label.text, name) == 0)
            return field;
    return NULL;
}
