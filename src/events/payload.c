/* A description (NetTraceFormat_v5.md in microsoft/perfview) is a list of fields, then tags:
 *     list   count:4  field...
 *     field  type  name                         in a TAG_FIELDS:  size:4  name  type
 *     type   code:4, then a list for an object, or the element's type for an array
 *     tag    size:4  kind:1  bytes
 * An event that has an array leaves its first list empty, and gives it in a TAG_FIELDS. */
#include "events/payload.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/utf16.h"
#include "events/runtime_events.h"
#include "events/runtime_layouts.h"

enum { TAG_FIELDS = 2, DEEPEST_NESTING = 16, MOST_VALUES = 1 << 14, MOST_RAW_BYTES = 512 };

/* System.TypeCode, and two more. */
enum type_code {
    TYPE_OBJECT = 1,
    TYPE_BOOLEAN = 3,
    TYPE_CHAR,
    TYPE_INT8, /* each width is followed by its unsigned type */
    TYPE_UINT64 = 12,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_DECIMAL,
    TYPE_TIME,
    TYPE_GUID,
    TYPE_STRING,
    TYPE_ARRAY,
};

struct decoder {
    struct cursor fields, payload;
    bool tagged;
    size_t boolean_size;
    unsigned values;
};

static json_t *from_unsigned(uint64_t value)
{
    return value >> 53 ? json_sprintf("%" PRIu64, value) : json_integer((json_int_t)value);
}

static json_t *read_integer(struct cursor *in, enum type_code code)
{
    unsigned size = 1U << (code - TYPE_INT8) / 2, spare = 64 - 8 * size;
    uint64_t bits = cursor_uint(in, size);
    int64_t value = (int64_t)(bits << spare) >> spare;
    if ((code - TYPE_INT8) % 2 || value >= 0)
        return from_unsigned(bits);
    return value < -(INT64_C(1) << 53) ? json_sprintf("%" PRId64, value) : json_integer(value);
}

static json_t *from_real(double value)
{
    return isfinite(value) ? json_real(value)
                           : json_string(isnan(value) ? "NaN"
                                         : value > 0  ? "Infinity"
                                                      : "-Infinity");
}

static json_t *read_double(struct cursor *in)
{
    double value;
    memcpy(&value, &(uint64_t){cursor_u64(in)}, sizeof value);
    return from_real(value);
}

/* 0.1f is 0.1, as its writer would print it. */
static json_t *read_float(struct cursor *in)
{
    float value;
    memcpy(&value, &(uint32_t){cursor_u32(in)}, sizeof value);
    char text[32];
    for (int digits = 6; digits <= 9; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtof(text, NULL) == value)
            break;
    }
    return from_real(strtod(text, NULL));
}

/* In units of 100 ns since 1601. */
static json_t *read_time(struct cursor *in)
{
    const uint64_t ticks = cursor_u64(in), per_second = 10000000;
    time_t seconds = (time_t)(ticks / per_second) - INT64_C(11644473600);
    struct tm parts;
    char text[32];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &parts));
    return json_sprintf("%s.%07" PRIu64 "Z", text, ticks % per_second);
}

static json_t *read_guid(struct cursor *in)
{
    uint32_t first = cursor_u32(in), second = cursor_u16(in), third = cursor_u16(in);
    uint64_t rest = __builtin_bswap64(cursor_u64(in));
    return json_sprintf("%08x-%04x-%04x-%04" PRIx64 "-%012" PRIx64, first, second, third,
                        rest >> 48, rest << 16 >> 16);
}

static json_t *take_text(char *text)
{
    json_t *value = json_string_nocheck(text);
    free(text);
    return value;
}

static json_t *read_object(struct decoder *decoder, unsigned depth);
static json_t *read_array(struct decoder *decoder, unsigned depth);

static json_t *read_value(struct decoder *decoder, unsigned depth)
{
    struct cursor *in = &decoder->payload;
    enum type_code code = cursor_u32(&decoder->fields);
    if (depth > DEEPEST_NESTING || ++decoder->values > MOST_VALUES)
        code = 0;
    switch (code) {
    case TYPE_OBJECT:
        return read_object(decoder, depth + 1);
    case TYPE_ARRAY:
        return read_array(decoder, depth + 1);
    case TYPE_BOOLEAN:
        return json_boolean(cursor_uint(in, decoder->boolean_size));
    case TYPE_CHAR:
        return take_text(text_from_utf16(&(uint16_t){cursor_u16(in)}, 1));
    case TYPE_FLOAT:
        return read_float(in);
    case TYPE_DOUBLE:
    case TYPE_DECIMAL: /* which is written as a double */
        return read_double(in);
    case TYPE_TIME:
        return read_time(in);
    case TYPE_GUID:
        return read_guid(in);
    case TYPE_STRING:
        return take_text(cursor_utf16_text(in));
    default:
        if (code >= TYPE_INT8 && code <= TYPE_UINT64)
            return read_integer(in, code);
        decoder->fields.failed = true;
        return json_null();
    }
}

static json_t *read_array(struct decoder *decoder, unsigned depth)
{
    json_t *array = json_array();
    size_t count = cursor_u16(&decoder->payload), element_type = decoder->fields.offset;
    if (!count) {
        struct cursor rest = decoder->payload;
        decoder->payload.failed = true;
        json_decref(read_value(decoder, depth)); /* only to pass the element's type */
        decoder->payload = rest;
    }
    for (; count && !decoder->fields.failed; count--) {
        cursor_seek(&decoder->fields, element_type);
        json_array_append_new(array, read_value(decoder, depth));
    }
    return array;
}

static json_t *read_object(struct decoder *decoder, unsigned depth)
{
    json_t *object = json_object();
    struct cursor *fields = &decoder->fields;
    for (uint32_t count = cursor_u32(fields); count && !fields->failed; count--) {
        if (decoder->tagged)
            cursor_u32(fields);
        AUTO(heap_release) char *name = decoder->tagged ? cursor_utf16_text(fields) : NULL;
        json_auto_t *value = read_value(decoder, depth);
        name = name ? name : cursor_utf16_text(fields);
        /* EventSource.Write wraps its fields in an object with no name. */
        if (!*name && json_is_object(value))
            json_object_update(object, value);
        else
            json_object_set_nocheck(object, name, value);
    }
    return object;
}

static json_t *by_description(const struct nettrace_event *event, size_t boolean_size)
{
    const uint8_t *description = event->type->fields;
    struct decoder decoder = {cursor_over(description, arrlenu(description)), event->payload, false,
                              boolean_size, 0};
    json_auto_t *object = read_object(&decoder, 0);
    while (!json_object_size(object) && cursor_left(&decoder.fields) && !decoder.tagged) {
        uint32_t size = cursor_u32(&decoder.fields);
        decoder.tagged = cursor_u8(&decoder.fields) == TAG_FIELDS;
        if (!decoder.tagged)
            cursor_bytes(&decoder.fields, size);
    }
    if (decoder.tagged) {
        json_decref(object);
        object = read_object(&decoder, 0);
    }
    bool fits = !decoder.fields.failed && !decoder.payload.failed && !cursor_left(&decoder.payload);
    return fits ? json_incref(object) : NULL;
}

/* A later runtime may have added fields, and an earlier one may lack the last. */
static json_t *by_layout(const struct runtime_layout *layout, struct cursor in)
{
    static const char integers[] = "bhil";
    json_t *object = json_object();
    for (const char *field = layout->fields; *field; field = strchr(field, ' ') + 1) {
        json_auto_t *value =
            *field == 's' ? take_text(cursor_utf16_text(&in))
            : *field == 'd'
                ? read_double(&in)
                : from_unsigned(cursor_uint(&in, 1U << (strchr(integers, *field) - integers)));
        if (!in.failed && field[1] != ' ')
            json_object_setn(object, field + 1, strcspn(field + 1, " "), value);
    }
    return object;
}

static json_t *as_bytes(struct cursor in)
{
    char text[2 * MOST_RAW_BYTES + 1] = "";
    for (size_t i = 0; i < MOST_RAW_BYTES && cursor_left(&in); i++)
        sprintf(text + 2 * i, "%02x", cursor_u8(&in));
    return *text ? json_pack("{ss}", "bytes", text) : json_object();
}

static const struct runtime_layout *layout_of(const struct event_type *type)
{
    return strcmp(type->provider, PROVIDER_RUNTIME) == 0 ? runtime_layout_by_id(type->id) : NULL;
}

json_t *payload_to_json(const struct nettrace_event *event)
{
    const struct runtime_layout *layout = layout_of(event->type);
    if (layout)
        return by_layout(layout, event->payload);
    /* A bool has four bytes, but one in a self-describing event, and nothing says which this is. */
    json_t *object = by_description(event, 4);
    object = object ? object : by_description(event, 1);
    return object ? object : as_bytes(event->payload);
}

const char *payload_event_name(const struct event_type *type)
{
    const struct runtime_layout *layout = layout_of(type);
    return layout ? layout->name : *type->name ? type->name : NULL;
}
