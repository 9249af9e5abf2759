/* The runtime's types: their names, generic arguments and fields. Call within a look-up. */
#pragma once
#include "clr/modules.h"
#include "metadata/type_text.h"

/* No table has such a row. */
enum { TYPE_ROW_ELSEWHERE = 1 << 24 };

enum { MOST_ANCESTORS = 64 };

/* Set in the link from a MethodTable to its class, if that leads to another MethodTable first. */
enum { TABLE_LINK_BITS = 3 };

/* Of a MethodTable's flags. Their low half is then an element's size. */
#define TABLE_HAS_ELEMENTS 0x80000000U

/* Where a MethodTable's type is declared. */
struct type_definition {
    struct module *module; /* NULL if that cannot be told */
    uint32_t row;          /* of TypeDef; 0 for an array or the owner of dynamic methods */
};

struct type_definition types_definition(struct modules *modules, uint64_t method_table);

/* Appends the name of a type handle, with its generic arguments, to a growing text. */
bool types_text(struct modules *modules, uint64_t handle, enum type_style style, char **text);

/* An array of type handles in the target. */
struct instantiation {
    uint64_t handles;
    uint32_t count;
};

struct instantiation types_instantiation(struct modules *modules, uint64_t method_table);

/* Appends a growing text for each handle to the growing array `*texts`. It is NULL for __Canon,
 * which stands for any reference type in shared code, and for a type that cannot be named. */
void types_arguments(struct modules *modules, struct instantiation arguments, char ***texts);

/* The MethodTable of the module's type of this exact name; 0 while it is not loaded. */
uint64_t types_find(struct modules *modules, struct module *module, const char *name);

uint64_t types_parent(struct modules *modules, uint64_t method_table);
bool types_is_struct(struct modules *modules, uint64_t method_table);

struct type_field {
    char name[METADATA_MAX_NAME];
    uint32_t offset;  /* among the instance's fields, or among the type's statics */
    uint32_t element; /* ELEMENT_CLASS for any reference */
    bool is_static;
    bool is_elsewhere; /* a static of each thread, or one in the image */
};

struct field_list {
    struct modules *modules;
    struct module *module;
    uint64_t class, next;
    uint32_t left;
};

/* The fields that a type itself declares, one at a time. */
struct field_list types_fields(struct modules *modules, uint64_t method_table);
bool types_next_field(struct field_list *list, struct type_field *field);

/* Where those of its statics lie that hold objects; 0 if that is not known. */
uint64_t types_static_objects(struct modules *modules, uint64_t method_table);

/* As names_field_offset and names_static_object. */
bool types_field_offset(struct modules *modules, uint64_t method_table, const char *field,
                        uint32_t *offset);
uint64_t types_static_object(struct modules *modules, uint64_t method_table, const char *field);
