/* A probe copies a value's raw bytes, and the values that some of its references lead to; the
 * format is in wire/wire.h. This file walks those bytes by the types in the catalog, and spells
 * them. One walk serves both JSON and text, so that both mask the same secrets.
 *
 * The bytes come from the target and may be damaged. Every read goes through a cursor, nesting and
 * length are bounded, and what cannot be read becomes "?". */
#include "flow/values.h"

#include "base/text.h"
#include "base/text_add.h"
#include "export/json.h"
#include "flow/scalars.h"
#include "metadata/signature.h"
#include "secrets/known_secrets.h"
#include "secrets/secrets.h"
#include "util/json_writer.h"

enum { DEEPEST = 8, LONGEST = 16384, MOST_ITEMS = 8, MOST_FIELDS_IN_TEXT = 8, MOST_FIELDS = 64 };

struct printer {
    const struct catalog *catalog;
    bool is_json, lacks_type;
    char **text;
    size_t limit; /* of the text's length, beyond which nothing is opened */
    unsigned depth;
    /* In a field, the agent may know a struct's layout, but not its generic arguments. */
    bool is_in_field;
};

/* The bytes of an object, a struct or some items, and the values that references among them lead
 * to. */
struct block {
    struct cursor bytes, references;
    unsigned reference_count;
};

struct value {
    uint8_t kind;
    uint16_t type, item_size;
    uint32_t length;
    struct block block;
};

static struct value read_value(struct cursor *in, unsigned depth)
{
    struct value value = {.kind = cursor_u8(in)};
    if (value.kind == VALUE_FIELDS || value.kind == VALUE_ITEMS)
        value.type = cursor_u16(in);
    if (value.kind == VALUE_TEXT || value.kind == VALUE_ITEMS)
        value.length = cursor_u32(in);
    if (value.kind == VALUE_ITEMS)
        value.item_size = cursor_u16(in);
    size_t size = value.kind < VALUE_TEXT ? element_size(value.kind) : cursor_u16(in);
    value.block.bytes = cursor_take(in, value.kind == VALUE_TEXT ? 2 * size : size);
    if (value.kind > VALUE_TEXT) {
        value.block.reference_count = cursor_u8(in);
        value.block.references = *in;
        in->failed |= depth == DEEPEST;
        for (unsigned left = value.block.reference_count; left && !in->failed; left--) {
            cursor_u16(in);
            read_value(in, depth + 1);
        }
    }
    if (in->failed || value.kind > VALUE_ITEMS)
        value.kind = VALUE_UNREADABLE;
    return value;
}

static struct cursor bytes_at(const struct block *block, size_t offset)
{
    struct cursor in = block->bytes;
    cursor_seek(&in, offset);
    return cursor_take(&in, cursor_left(&in));
}

static struct value follow(const struct block *block, size_t offset)
{
    struct cursor in = block->references;
    for (unsigned left = block->reference_count; left; left--) {
        size_t at = cursor_u16(&in);
        struct value value = read_value(&in, 0);
        if (at == offset)
            return value;
    }
    in = bytes_at(block, offset);
    return (struct value){.kind = !cursor_u64(&in) && !in.failed ? VALUE_NULL : VALUE_UNREADABLE};
}

static void add(struct printer *printer, const char *json, const char *text)
{
    text_add(printer->text, printer->is_json ? json : text);
}

static void add_unknown(struct printer *printer)
{
    add(printer, "\"?\"", "?");
}

static const struct traced_type *find_type(struct printer *printer, uint16_t id)
{
    const struct traced_type *type = catalog_type(printer->catalog, id);
    printer->lacks_type |= id && !type;
    return type;
}

/* As C# would spell it between two `quote`s, which may be 0 for none. */
static void add_text_character(char **text, struct cursor *units, char quote)
{
    const uint8_t *start = units->data + units->offset;
    struct cursor ahead = *units;
    unsigned unit = cursor_u16(&ahead);
    if (unit < ' ') {
        json_add_character(text, units);
        return;
    }
    *units = ahead;
    if (quote && (unit == '\\' || unit == (unsigned)quote))
        text_add(text, "\\");
    if (unit < 0x7f) {
        text_add_part(text, &(char){(char)unit}, 1);
        return;
    }
    bool is_pair = unit >> 10 == 0x36 && cursor_u16(&ahead) >> 10 == 0x37;
    if (is_pair)
        *units = ahead;
    AUTO(heap_release) char *character = text_from_utf16(start, 1 + is_pair);
    text_add(text, *character ? character : "?");
}

/* A heap text with one byte for each UTF-16 unit, which is all that the search for secrets needs.
 */
static char *narrow(struct cursor units)
{
    char *bytes = xrealloc(NULL, units.size / 2 + 1), *out = bytes;
    while (cursor_left(&units) >= 2) {
        unsigned unit = cursor_u16(&units);
        *out++ = (char)MIN(unit, 0x80);
    }
    return bytes;
}

static void add_characters(struct printer *printer, struct cursor units, char quote)
{
    while (cursor_left(&units) >= 2) {
        if (printer->is_json)
            json_add_character(printer->text, &units);
        else
            add_text_character(printer->text, &units, quote);
    }
}

static void add_masked(struct printer *printer, struct cursor units, char quote)
{
    AUTO(heap_release) char *bytes = narrow(units);
    if (known_secrets_contain(bytes, units.size / 2)) {
        text_add(printer->text, SECRET_MASK);
        return;
    }
    AUTO(array_release) struct secret_span *secrets = secrets_find(bytes, units.size / 2);
    ARRAY_EACH (secret, secrets) {
        known_secrets_add(bytes + secret->start, secret->end - secret->start);
        add_characters(printer, cursor_take(&units, 2 * secret->start - units.offset), quote);
        text_add(printer->text, SECRET_MASK);
        cursor_seek(&units, 2 * secret->end);
    }
    add_characters(printer, units, quote);
}

static void add_string(struct printer *printer, struct cursor units, uint32_t length, char quote)
{
    bool is_cut = length > units.size / 2;
    text_add(printer->text, (char[]){quote, 0});
    add_masked(printer, units, quote);
    if (is_cut) {
        add(printer, "\\u2026 (", "… (");
        text_add_number(printer->text, length);
        text_add(printer->text, " characters)");
    }
    text_add(printer->text, (char[]){quote, 0});
}

static void add_scalar(struct printer *printer, const struct scalar *scalar)
{
    if (scalar->is_bare || !printer->is_json) {
        text_add(printer->text, scalar->text);
        return;
    }
    AUTO(heap_release) char *whole = xstrdup(scalar->text);
    text_repair(whole);
    AUTO(heap_release) char *quoted = json_to_text(json_string(whole));
    text_add(printer->text, quoted);
}

static void add_primitive(struct printer *printer, unsigned element, struct cursor bytes)
{
    struct scalar scalar;
    if (!scalar_of_primitive(element, bytes, &scalar))
        add_unknown(printer);
    else if (element == ELEMENT_CHAR)
        add_string(printer, cursor_take(&bytes, 2), 1, printer->is_json ? '"' : '\'');
    else
        add_scalar(printer, &scalar);
}

static void add_value(struct printer *printer, const struct value *value);
static void add_instance(struct printer *printer, const struct traced_type *type,
                         const struct block *block, size_t offset);

/* Null, a bool and a type whose fields are never shown give nothing away. */
static bool is_masked(struct printer *printer, const struct value *value)
{
    const struct traced_type *type =
        value->kind == VALUE_FIELDS ? find_type(printer, value->type) : NULL;
    if (secrets_are_shown() || value->kind == VALUE_NULL || value->kind == ELEMENT_BOOL ||
        (type && type->flags & TYPE_IS_OPAQUE))
        return false;
    if (value->kind == VALUE_TEXT) {
        AUTO(heap_release) char *bytes = narrow(value->block.bytes);
        known_secrets_add(bytes, value->block.bytes.size / 2);
    }
    add(printer, "\"" SECRET_MASK "\"", SECRET_MASK);
    return true;
}

static void add_field(struct printer *printer, const struct traced_field *field,
                      const struct block *block, size_t base)
{
    size_t offset = base + field->offset;
    struct value value = {.kind = VALUE_FIELDS, .type = field->type};
    if (field->element == ELEMENT_CLASS)
        value = follow(block, offset);
    else if (field->element != ELEMENT_VALUE_TYPE)
        value =
            (struct value){.kind = element_size(field->element) ? field->element : VALUE_UNREADABLE,
                           .block.bytes = bytes_at(block, offset)};
    if (field->label.is_secret && is_masked(printer, &value))
        return;
    printer->is_in_field = field->element == ELEMENT_VALUE_TYPE && field->label.text;
    if (field->element == ELEMENT_VALUE_TYPE)
        add_instance(printer, find_type(printer, field->type), block, offset);
    else
        add_value(printer, &value);
}

/* `length` values like `item`, of which the block may hold only the first. */
struct sequence {
    struct traced_field item;
    const struct block *block;
    size_t offset, item_size;
    uint32_t length;
};

/* Whether an item is a string such as "--password", as among the arguments of Main. */
static bool announces_secret(const struct sequence *sequence, size_t offset)
{
    if (sequence->item.element != ELEMENT_CLASS)
        return false;
    struct value item = follow(sequence->block, offset + sequence->item.offset);
    if (item.kind != VALUE_TEXT)
        return false;
    AUTO(heap_release) char *word = narrow(item.block.bytes);
    return secrets_follow_option(word, item.block.bytes.size / 2);
}

static void add_sequence(struct printer *printer, struct sequence sequence)
{
    uint32_t length = sequence.length;
    struct cursor bytes = bytes_at(sequence.block, sequence.offset);
    size_t count = sequence.item_size ? MIN(bytes.size / sequence.item_size, length) : 0;
    const struct traced_type *type = find_type(printer, sequence.item.type);
    unsigned element =
        type && !(type->flags & TYPE_IS_ENUM) ? type->element : sequence.item.element;
    if (element == ELEMENT_CHAR) {
        add_string(printer, cursor_take(&bytes, count * 2), length, '"');
        return;
    }
    count = arrlenu(*printer->text) < printer->limit ? MIN(count, MOST_ITEMS) : 0;
    if (printer->is_json)
        json_add_number(printer->text, JSON_FIRST_KEY("length"), length);
    add(printer, JSON_KEY("items") "[", "[");
    for (size_t i = 0; i < count; i++) {
        if (i)
            add(printer, ",", ", ");
        size_t offset = sequence.offset + i * sequence.item_size;
        struct traced_field item = sequence.item;
        item.label.is_secret |= i && announces_secret(&sequence, offset - sequence.item_size);
        add_field(printer, &item, sequence.block, offset);
    }
    if (!printer->is_json && count < length) {
        text_add(printer->text, count ? ", … " : "… ");
        text_add_number(printer->text, length);
        text_add(printer->text, " items");
    }
    add(printer, "]}", "]");
}

static void add_items(struct printer *printer, const struct value *items, uint32_t length)
{
    const struct traced_type *type = find_type(printer, items->type);
    struct traced_field item = {.type = items->type, .element = ELEMENT_CLASS};
    if (type && type->flags & TYPE_IS_STRUCT)
        item.element = ELEMENT_VALUE_TYPE;
    add_sequence(printer,
                 (struct sequence){item, &items->block, 0, type ? items->item_size : 0, length});
}

static bool add_list(struct printer *printer, const struct traced_type *type,
                     const struct block *block)
{
    const struct traced_field *array = type_field(type, "_items"),
                              *size = type_field(type, "_size");
    if (!array || !size)
        return false;
    struct value items = follow(block, array->offset);
    struct cursor bytes = bytes_at(block, size->offset);
    uint32_t length = cursor_u32(&bytes);
    if (items.kind == VALUE_ITEMS && !bytes.failed)
        add_items(printer, &items, length);
    return items.kind == VALUE_ITEMS && !bytes.failed;
}

static bool add_nullable(struct printer *printer, const struct traced_type *type,
                         const struct block *block, size_t offset)
{
    const struct traced_field *value = type_field(type, "value");
    struct cursor has_value = bytes_at(block, offset);
    if (!value || !cursor_left(&has_value))
        return false;
    if (cursor_u8(&has_value))
        add_field(printer, value, block, offset);
    else
        text_add(printer->text, "null");
    return true;
}

static void add_fields(struct printer *printer, const struct traced_type *type,
                       const struct block *block, size_t offset)
{
    const char *name = printer->is_json ? type->name.json : type->short_name;
    size_t length = strcspn(name, printer->is_in_field ? "<" : "");
    add(printer, JSON_FIRST_KEY("$type"), "");
    text_add_part(printer->text, name, length);
    add(printer, name[length] ? "\"" : "", "");
    size_t shown = 0, most = printer->is_json ? MOST_FIELDS : MOST_FIELDS_IN_TEXT;
    ARRAY_EACH (field, type->fields) {
        if (offset + field->offset >= block->bytes.size || shown == most ||
            arrlenu(*printer->text) > printer->limit)
            continue;
        add(printer, ",", shown++ ? ", " : " {");
        add(printer, field->label.json, field->label.text);
        add(printer, ":", ": ");
        add_field(printer, field, block, offset);
    }
    if (shown && shown < arrlenu(type->fields))
        add(printer, "", ", …");
    add(printer, "}", shown ? "}" : "");
}

static void add_instance(struct printer *printer, const struct traced_type *type,
                         const struct block *block, size_t offset)
{
    struct scalar scalar;
    if (!type || printer->depth == DEEPEST) {
        add_unknown(printer);
        return;
    }
    printer->depth++;
    if (type->element && !(type->flags & TYPE_IS_ENUM))
        add_primitive(printer, type->element, bytes_at(block, offset));
    else if (scalar_of_type(type, bytes_at(block, offset), &scalar))
        add_scalar(printer, &scalar);
    else if (type->length && type->fields)
        add_sequence(printer, (struct sequence){type->fields[0], block, offset, type->item_size,
                                                type->length});
    else if (!(strcmp(type->exact_name, "System.Nullable`1") == 0 &&
               add_nullable(printer, type, block, offset)) &&
             !(strcmp(type->exact_name, "System.Collections.Generic.List`1") == 0 &&
               add_list(printer, type, block)))
        add_fields(printer, type, block, offset);
    printer->depth--;
}

static void add_value(struct printer *printer, const struct value *value)
{
    switch (value->kind) {
    case VALUE_NULL:
        text_add(printer->text, "null");
        break;
    case VALUE_TEXT:
        add_string(printer, value->block.bytes, value->length, '"');
        break;
    case VALUE_FIELDS:
        add_instance(printer, find_type(printer, value->type), &value->block, 0);
        break;
    case VALUE_ITEMS:
        add_items(printer, value, value->length);
        break;
    default:
        add_primitive(printer, value->kind, value->block.bytes);
    }
}

bool value_append(const struct catalog *catalog, enum value_style style, bool is_secret,
                  const struct cursor *value, char **text)
{
    /* Most values are these. */
    struct cursor in = *value;
    if (!is_secret && cursor_u8(&in) == ELEMENT_I4 && cursor_left(&in) >= sizeof(int32_t)) {
        int64_t number = (int32_t)cursor_u32(&in);
        if (number < 0)
            text_add(text, "-");
        text_add_number(text, (uint64_t)llabs(number));
        return true;
    }
    struct printer printer = {catalog, style == STYLE_JSON, .text = text,
                              .limit = arrlenu(*text) + LONGEST};
    in = *value;
    struct value read = read_value(&in, 0);
    if (!is_secret || !is_masked(&printer, &read))
        add_value(&printer, &read);
    return !printer.lacks_type;
}

bool exception_append(const struct catalog *catalog, enum value_style style,
                      const struct cursor *value, char **text)
{
    struct printer printer = {catalog, style == STYLE_JSON, .text = text};
    struct value thrown = read_value(&(struct cursor[]){*value}[0], 0);
    const struct traced_type *type =
        thrown.kind == VALUE_FIELDS ? find_type(&printer, thrown.type) : NULL;
    const struct traced_field *field = type ? type_field(type, "_message") : NULL;
    struct value message = field ? follow(&thrown.block, field->offset) : (struct value){0};
    add(&printer, JSON_FIRST_KEY("type"), "");
    if (type)
        add(&printer, type->name.json, type->name.text);
    else
        add_unknown(&printer);
    add(&printer, JSON_KEY("message"), message.kind == VALUE_TEXT ? ": " : "");
    if (message.kind == VALUE_TEXT)
        add_string(&printer, message.block.bytes, message.length, printer.is_json ? '"' : 0);
    add(&printer, message.kind == VALUE_TEXT ? "}" : "\"\"}", "");
    return !printer.lacks_type;
}
