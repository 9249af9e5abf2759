/* A method of metadata, described as its C# source has it. */
#pragma once
#include "metadata/metadata.h"

/* Growing texts, or NULL, with the meanings that they have in struct frame. Zero it to start. */
struct method_text {
    char *name, *metadata_name, *type_arguments, *method_arguments, *signature;
};

/* `type` declares `method`. `arguments` is a growing array of the type's generic arguments, then
 * the method's; a parameter whose argument is NULL or missing is shown by its own name. False if
 * damage prevents a name; damage to a signature costs that alone. */
bool method_text_read(struct metadata *metadata, uint32_t type, uint32_t method,
                      char *const *arguments, struct method_text *text);
void method_text_release(struct method_text *text);

struct method_origin {
    uint32_t type, method; /* for a state machine's MoveNext, those of the method that starts it */
    uint32_t source_type;  /* `type`, unless that only holds a closure's variables */
    size_t type_length;    /* how much of the text is the type's name */
};

/* Appends the `name` alone. */
struct method_origin method_text_name(struct metadata *metadata, uint32_t type, uint32_t method,
                                      char **text);

/* Appends the source's name for a method whose own is shorter than METADATA_MAX_NAME. False, with
 * nothing added, if the name is not one that the compiler made. */
bool add_source_method(const char *name, char **text);
