/* The EventSources that a process has made, and what their classes declare. */
#pragma once
#include "clr/objects.h"

/* The MethodTable of the one with this name; 0 if there is none. */
uint64_t event_source_class(struct heap heap, const char *name);

/* Whether this type of the same assembly has been loaded. */
bool event_source_has_loaded(struct heap heap, uint64_t source_class, const char *type);

struct event_parameter {
    char *name;
    unsigned element; /* enum element_type: for an enum, that of its values; 0 if none will do */
    char *structure;  /* for ELEMENT_VALUE_TYPE, the name of a type of another assembly */
};

/* A growing array, for the class's method of this name. ELEMENT_VECTOR stands for byte[]. */
struct event_parameter *event_source_parameters(struct heap heap, uint64_t source_class,
                                                const char *event);
void event_parameters_release(struct event_parameter **parameters);
