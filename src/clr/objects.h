/* Managed objects. A GC may move one at any moment, so whatever is read must be confirmed. */
#pragma once
#include "clr/names.h"

struct heap {
    struct memory *memory;
    struct names *names;
};

/* Its MethodTable; 0 if `object` cannot be an object. */
uint64_t object_type(struct heap heap, uint64_t object);

/* Where its fields begin. */
uint64_t object_fields(struct heap heap, uint64_t object);

/* These give 0 for a null object, or one whose type has no such field. */
uint64_t object_field_address(struct heap heap, uint64_t object, const char *field);
uint64_t object_pointer(struct heap heap, uint64_t object, const char *field);
int32_t object_int(struct heap heap, uint64_t object, const char *field);

uint32_t array_length(struct heap heap, uint64_t array);
uint64_t array_elements(struct heap heap, uint64_t array);
uint64_t array_object(struct heap heap, uint64_t array, uint32_t index);

/* A heap copy, as UTF-8, of at most `longest` characters of a string; "" for null. */
char *string_text(struct heap heap, uint64_t string, uint32_t longest);
