/* A flood passes through here event by event, so the text is written in place, by the type's plan.
 * Each writer takes where to write and returns the end of what it wrote. */
#include "nettrace/payload.h"

#include <inttypes.h>
#include <time.h>

#include "base/alloc.h"
#include "nettrace/payload_plan.h"
#include "nettrace/runtime_events.h"
#include "util/json_writer.h"

/* A payload has at most 64 KB. A step with any value but a string needs less than STEP_ROOM. */
enum { LONGEST_TEXT = 512 << 10, STEP_ROOM = 128, MOST_RAW_BYTES = 512 };

struct writer {
    struct cursor in;
    const char *limit;
    size_t boolean_size;
    char *whole; /* the end of the last value that the payload had */
};

/* The integer has 2^width bytes. Each size has a read of its own, which is faster than a loop. */
static uint64_t read_integer(struct cursor *in, unsigned width)
{
    switch (width) {
    case 0:
        return cursor_u8(in);
    case 1:
        return cursor_u16(in);
    case 2:
        return cursor_u32(in);
    default:
        return cursor_u64(in);
    }
}

static char *write_sized_integer(char *out, struct cursor *in, enum value_kind kind)
{
    unsigned width = (kind - VALUE_INT8) / 2, spare = 64 - (8U << width);
    uint64_t bits = read_integer(in, width);
    bool negative = (kind - VALUE_INT8) % 2 == 0 && bits << spare >> 63;
    return json_write_integer(out, negative ? -(bits << spare) >> spare : bits, negative);
}

static char *write_float(char *out, uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return json_write_real(out, value, true);
}

static char *write_double(char *out, uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return json_write_real(out, value, false);
}

/* In units of 100 ns since 1601. */
static char *write_time(char *out, uint64_t ticks)
{
    const uint64_t per_second = 10000000;
    time_t seconds = (time_t)(ticks / per_second) - INT64_C(11644473600);
    struct tm parts;
    out += strftime(out, 32, "\"%FT%T", gmtime_r(&seconds, &parts));
    return out + sprintf(out, ".%07" PRIu64 "Z\"", ticks % per_second);
}

static char *write_guid(char *out, struct cursor *in)
{
    uint32_t first = cursor_u32(in), second = cursor_u16(in), third = cursor_u16(in);
    uint64_t rest = __builtin_bswap64(cursor_u64(in));
    return out + sprintf(out, "\"%08x-%04x-%04x-%04" PRIx64 "-%012" PRIx64 "\"", first, second,
                         third, rest >> 48, rest << 16 >> 16);
}

static char *write_char(char *out, uint16_t unit)
{
    uint16_t units[] = {unit, 0};
    struct cursor in = cursor_over(units, sizeof units);
    return json_write_string(out, &in);
}

static char *write_steps(char *out, struct writer *writer, const struct payload_step *step,
                         size_t count);

static char *write_array(char *out, struct writer *writer, const struct payload_step *array)
{
    *out++ = '[';
    for (unsigned left = cursor_u16(&writer->in); left && !writer->in.failed; left--) {
        out = write_steps(out, writer, array + 1, array->size);
        *out = ',';
        out += left > 1;
    }
    *out++ = ']';
    return out;
}

static char *write_value(char *out, struct writer *writer, const struct payload_step *step)
{
    struct cursor *in = &writer->in;
    switch (step->kind) {
    case VALUE_SKIPPED:
        cursor_bytes(in, step->size);
        return out;
    case VALUE_ARRAY:
        return write_array(out, writer, step);
    case VALUE_BOOLEAN:
        return stpcpy(out, cursor_uint(in, writer->boolean_size) ? "true" : "false");
    case VALUE_CHAR:
        return write_char(out, cursor_u16(in));
    case VALUE_FLOAT:
        return write_float(out, cursor_u32(in));
    case VALUE_DOUBLE:
    case VALUE_DECIMAL:
        return write_double(out, cursor_u64(in));
    case VALUE_TIME:
        return write_time(out, cursor_u64(in));
    case VALUE_GUID:
        return write_guid(out, in);
    case VALUE_STRING:
        return json_write_string(out, in);
    default:
        return write_sized_integer(out, in, step->kind);
    }
}

static char *write_steps(char *out, struct writer *writer, const struct payload_step *step,
                         size_t count)
{
    for (const struct payload_step *end = step + count; step < end; step++) {
        writer->in.failed |= out + 3 * cursor_left(&writer->in) > writer->limit;
        if (writer->in.failed)
            break;
        memcpy(out, step->lead, sizeof step->lead);
        out += step->lead_size;
        if (step->kind == VALUE_NONE)
            continue;
        out = write_value(out, writer, step);
        writer->whole = writer->in.failed ? writer->whole : out;
        step += step->kind == VALUE_ARRAY ? step->size : 0;
    }
    return out;
}

static char *write_bytes(char *out, struct cursor in)
{
    if (!cursor_left(&in))
        return stpcpy(out, "{}");
    out = stpcpy(out, "{\"bytes\":\"");
    for (size_t i = 0; i < MOST_RAW_BYTES && cursor_left(&in); i++)
        out += sprintf(out, "%02x", cursor_u8(&in));
    return stpcpy(out, "\"}");
}

static const struct runtime_layout *layout_of(const struct event_type *type)
{
    return strcmp(type->provider, PROVIDER_RUNTIME) == 0 ? runtime_layout_by_id(type->id) : NULL;
}

static void make_plan(struct event_type *type)
{
    const struct runtime_layout *layout = layout_of(type);
    type->plan =
        layout ? payload_plan_of_layout(layout)
               : payload_plan_of_description(cursor_over(type->fields, arrlenu(type->fields)));
    type->planned = true;
    type->fields_vary = layout;
}

static char *write_payload(char *start, const struct nettrace_event *event)
{
    const struct event_type *type = event->type;
    /* A bool has four bytes, but one in a self-describing event, and nothing says which this is. */
    for (size_t boolean_size = 4; type->plan && boolean_size; boolean_size /= 4) {
        struct writer writer = {event->payload, start + LONGEST_TEXT, boolean_size, start + 1};
        char *end = write_steps(start, &writer, type->plan, arrlenu(type->plan));
        if (type->fields_vary && writer.whole > start + 1)
            return stpcpy(writer.whole, "}");
        if (!writer.in.failed && (type->fields_vary || !cursor_left(&writer.in)))
            return end;
    }
    return write_bytes(start, event->payload);
}

void payload_to_text(const struct nettrace_event *event, char **text)
{
    if (!event->type->planned)
        make_plan(event->type);
    if (arrcap(*text) < LONGEST_TEXT + STEP_ROOM)
        arrsetcap(*text, LONGEST_TEXT + STEP_ROOM);
    char *end = write_payload(*text, event);
    *end = 0;
    stbds_header(*text)->length = (size_t)(end - *text);
}

json_t *payload_to_json(const struct nettrace_event *event)
{
    AUTO(array_release) char *text = NULL;
    payload_to_text(event, &text);
    return json_loads(text, 0, NULL);
}

const char *payload_event_name(const struct event_type *type)
{
    if (*type->name)
        return type->name;
    const struct runtime_layout *layout = layout_of(type);
    return layout ? layout->name : NULL;
}
