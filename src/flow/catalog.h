/* Our copy of the methods and types that an agent has described. All arrays are growing arrays. */
#pragma once
#include "base/alloc.h"
#include "capture/tables.h"
#include "wire/wire.h"

/* The name of a parameter or a field. */
struct label {
    char *text, *json; /* `json` is quoted */
    bool is_secret;
};

struct traced_parameter {
    struct label label;
    uint8_t passing;
};

struct traced_method {
    uint32_t frame;
    uint32_t index; /* from 0, in the catalog's order */
    uint8_t flags;
    bool is_secret, passes_out;
    uint64_t released_ticks; /* when the agent stopped tracing it; 0 while it has not */
    struct traced_parameter *parameters;
};

struct traced_field {
    struct label label;
    uint32_t offset;
    uint16_t type;
    uint8_t element;
};

struct traced_type {
    uint8_t flags, element;
    uint32_t length, item_size; /* of an inline array or a fixed buffer */
    char *exact_name, *short_name;
    struct label name;
    struct traced_field *fields;
    struct enum_member {
        char *name;
        uint64_t value;
    } * members;
};

/* Methods that are not traced for one reason. */
struct left_alone {
    char *reason;
    char **names;
    size_t told; /* of how many the user knows */
};

struct release {
    const struct traced_method *method;
    enum release_cause cause;
};

struct catalog {
    struct tables *tables;
    size_t size_read;
    uint32_t method_count;
    struct traced_method **methods; /* by id */
    struct traced_type **types;     /* by id */
    struct left_alone *left_alone;
    struct release *releases;
    char *advice;
};

/* Reads what is new. */
void catalog_update(struct catalog *catalog, const struct flow_ring *ring);
void catalog_release(struct catalog *catalog);

/* These give NULL for what has not been described. */
static inline const struct traced_method *catalog_method(const struct catalog *catalog, uint32_t id)
{
    return id < arrlenu(catalog->methods) ? catalog->methods[id] : NULL;
}

static inline const struct traced_type *catalog_type(const struct catalog *catalog, uint16_t id)
{
    return id < arrlenu(catalog->types) ? catalog->types[id] : NULL;
}

/* NULL if the type has no such field. */
const struct traced_field *type_field(const struct traced_type *type, const char *name);

bool name_suggests_secret(const char *name);
