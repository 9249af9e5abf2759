/* A description (NetTraceFormat_v5.md in microsoft/perfview) is a list of fields, then tags:
 *     list   count:4  field...
 *     field  type  name                         in a TAG_FIELDS:  size:4  name  type
 *     type   code:4, then a list for an object, or the element's type for an array
 *     tag    size:4  kind:1  bytes
 * An event that has an array leaves its first list empty, and gives it in a TAG_FIELDS. */
#include "nettrace/payload_plan.h"

#include <jansson.h>

#include "base/alloc.h"
#include "base/utf16.h"

enum { TAG_FIELDS = 2, DEEPEST_NESTING = 16, MOST_STEPS = 1024 };

struct planner {
    struct cursor in;
    bool tagged;
    struct payload_step *steps;
    bool open; /* the last step can take more */
};

static struct payload_step *open_step(struct planner *planner)
{
    if (!planner->open)
        arrput(planner->steps, (struct payload_step){0});
    planner->open = true;
    planner->in.failed |= arrlenu(planner->steps) > MOST_STEPS;
    return &arrlast(planner->steps);
}

static void add_text(struct planner *planner, const char *text)
{
    for (; *text; text++) {
        struct payload_step *step = open_step(planner);
        step->lead[step->lead_size++] = *text;
        planner->open = step->lead_size < sizeof step->lead;
    }
}

static void add_value(struct planner *planner, enum value_kind kind, size_t size)
{
    struct payload_step *step = open_step(planner);
    step->kind = kind;
    step->size = (uint16_t)size;
    planner->open = false;
}

static void add_key(struct planner *planner, const char *name, bool *first)
{
    json_auto_t *string = json_string(name);
    AUTO(heap_release) char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    add_text(planner, *first ? "" : ",");
    add_text(planner, quoted);
    add_text(planner, ":");
    *first = false;
}

/* Of a list that is not tagged. */
static void skip_type(struct cursor *in, unsigned depth)
{
    uint32_t code = cursor_u32(in);
    in->failed |= depth > DEEPEST_NESTING;
    if (code == VALUE_ARRAY)
        skip_type(in, depth + 1);
    for (uint32_t count = code == VALUE_OBJECT ? cursor_u32(in) : 0; count && !in->failed;
         count--) {
        skip_type(in, depth + 1);
        cursor_utf16(in);
    }
}

static void plan_type(struct planner *planner, unsigned depth);

static void plan_fields(struct planner *planner, unsigned depth, bool *first)
{
    struct cursor *in = &planner->in;
    in->failed |= depth > DEEPEST_NESTING;
    for (uint32_t count = cursor_u32(in); count && !in->failed; count--) {
        struct cursor after_name = *in;
        if (planner->tagged)
            cursor_u32(&after_name);
        else
            skip_type(&after_name, depth);
        AUTO(heap_release) char *name = cursor_utf16_text(&after_name);
        if (planner->tagged)
            *in = after_name;
        /* EventSource.Write wraps its fields in an object with no name. */
        struct cursor inside = *in;
        if (!*name && cursor_u32(&inside) == VALUE_OBJECT) {
            *in = inside;
            plan_fields(planner, depth + 1, first);
        } else {
            add_key(planner, name, first);
            plan_type(planner, depth);
        }
        if (!planner->tagged)
            cursor_utf16(in);
    }
}

static void plan_object(struct planner *planner, unsigned depth)
{
    add_text(planner, "{");
    plan_fields(planner, depth, &(bool){true});
    add_text(planner, "}");
}

static void plan_type(struct planner *planner, unsigned depth)
{
    uint32_t code = cursor_u32(&planner->in);
    if (code == VALUE_OBJECT) {
        plan_object(planner, depth + 1);
    } else if (code == VALUE_ARRAY && depth < DEEPEST_NESTING) {
        add_value(planner, VALUE_ARRAY, 0);
        size_t start = arrlenu(planner->steps);
        plan_type(planner, depth + 1);
        planner->steps[start - 1].size = (uint16_t)(arrlenu(planner->steps) - start);
        planner->open = false;
    } else if (code >= VALUE_BOOLEAN && code <= VALUE_STRING) {
        add_value(planner, code, 0);
    } else {
        planner->in.failed = true;
    }
}

struct payload_step *payload_plan_of_description(struct cursor description)
{
    struct planner planner = {.in = description};
    struct cursor tags = description;
    bool listed = cursor_u32(&tags);
    while (!listed && cursor_left(&tags) && !planner.tagged) {
        uint32_t size = cursor_u32(&tags);
        planner.tagged = cursor_u8(&tags) == TAG_FIELDS;
        if (planner.tagged)
            planner.in = tags;
        cursor_bytes(&tags, size);
    }
    plan_object(&planner, 0);
    if (planner.in.failed)
        arrfree(planner.steps);
    return planner.steps;
}

struct payload_step *payload_plan_of_layout(const struct runtime_layout *layout)
{
    static const char integers[] = "bhil";
    struct planner planner = {0};
    bool first = true;
    add_text(&planner, "{");
    for (const char *field = layout->fields; *field; field = strchr(field, ' ') + 1) {
        const char *integer = strchr(integers, *field);
        unsigned width = integer ? (unsigned)(integer - integers) : 0;
        AUTO(heap_release) char *name = xasprintf("%.*s", (int)strcspn(field + 1, " "), field + 1);
        if (*name)
            add_key(&planner, name, &first);
        enum value_kind kind = VALUE_DOUBLE;
        if (!*name)
            kind = VALUE_SKIPPED;
        else if (integer)
            kind = VALUE_UINT8 + 2 * width;
        else if (*field == 's')
            kind = VALUE_STRING;
        add_value(&planner, kind, 1U << width);
    }
    add_text(&planner, "}");
    return planner.steps;
}

struct payload_step *payload_plan_of_fields(const struct payload_field *fields, size_t count)
{
    struct planner planner = {0};
    bool first = true;
    add_text(&planner, "{");
    for (size_t i = 0; i < count; i++) {
        add_key(&planner, fields[i].name, &first);
        add_value(&planner, fields[i].kind, 0);
    }
    add_text(&planner, "}");
    return planner.steps;
}
