/* How to write the payloads of one type of event as JSON, worked out once for the type. */
#pragma once
#include "nettrace/runtime_layouts.h"

#include "base/cursor.h"

/* System.TypeCode, and what nettrace and we add to it. */
enum value_kind {
    VALUE_NONE,
    VALUE_OBJECT, /* only in a description */
    VALUE_BOOLEAN = 3,
    VALUE_CHAR,
    VALUE_INT8, /* each width is followed by its unsigned type */
    VALUE_UINT8,
    VALUE_INT32 = 9,
    VALUE_UINT64 = 12,
    VALUE_FLOAT,
    VALUE_DOUBLE,
    VALUE_DECIMAL, /* which is written as a double */
    VALUE_TIME,
    VALUE_GUID,
    VALUE_STRING,
    VALUE_ARRAY,    /* count:2, then that many times the next `size` steps */
    VALUE_SKIPPED,  /* `size` bytes */
    VALUE_BYTES,    /* a count, then that many bytes */
    VALUE_DURATION, /* in units of 100 ns, and written in seconds */
};

/* Some text, such as `,"count":`, and then a value from the payload. */
struct payload_step {
    char lead[28];
    uint8_t lead_size;
    uint8_t kind; /* enum value_kind */
    uint16_t size;
};

struct payload_field {
    const char *name;
    enum value_kind kind; /* not VALUE_OBJECT or VALUE_ARRAY */
};

/* These give a growing array; NULL if the description is damaged, or too large. */
struct payload_step *payload_plan_of_description(struct cursor description);
struct payload_step *payload_plan_of_layout(const struct runtime_layout *layout);
struct payload_step *payload_plan_of_fields(const struct payload_field *fields, size_t count);
