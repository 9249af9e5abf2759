/* The static fields that can hold objects. */
#pragma once
#include "clr/names.h"

struct static_field {
    uint64_t slot; /* the address of its reference; it never moves */
    uint64_t method_table;
    uint32_t offset;
    bool is_application;
};

/* A growing array, for all loaded types. Before .NET 10 it lacks those of generic types, and on
 * .NET 8 also those of collectible ones. */
struct static_field *statics_list(struct names *names);

/* The most that were ever loaded at once. */
uint32_t count_assemblies(const struct clr *clr);

/* Appends "Shop.Cache.Map" to a growing text. */
void static_field_name(struct names *names, const struct static_field *field, char **text);

/* Appends a field's name as its source has it. */
void field_source_name(const char *name, char **text);
