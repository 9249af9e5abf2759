/* Types and parameter lists as text. Each function appends to a growing text. */
#pragma once
#include "metadata/metadata.h"
#include "metadata/signature.h"

enum { LONGEST_TYPE_TEXT = 4096 };

enum type_style {
    TYPE_EXACT,  /* Shop.Cart`1+Line, as in metadata */
    TYPE_SOURCE, /* Shop.Cart+Line */
    TYPE_SHORT,  /* Cart+Line, or a C# keyword such as int */
};

/* `type` is a row of TypeDef. */
void type_text_name(struct metadata *metadata, uint32_t type, enum type_style style, char **text);

/* The row of TypeDef with this exact name, or 0. */
uint32_t type_text_find(struct metadata *metadata, const char *name);

/* The exact name of a TypeDef or a TypeRef. */
void type_text_reference(struct metadata *metadata, uint32_t token, char **text);

/* A growing text: the exact name of the class or struct at the start of a signature, less a last
 * `N; or "" for any other type. `arguments` gets its generic arguments, and is empty if it has
 * none. */
char *type_text_split(struct metadata *metadata, struct cursor type, struct cursor *arguments);

/* The element type of a type of the namespace System, such as "Int32"; or 0. */
unsigned type_text_element(const char *name);

/* The reverse, for an element type that has a keyword. */
const char *type_text_system_name(unsigned element_type);

/* The C# keyword of an element type (II.23.1.16), or NULL. */
const char *type_text_keyword(unsigned element_type);

/* Appends the names of the generic parameters that a type or a method declares to a growing array
 * of growing texts. */
void type_text_parameters(struct metadata *metadata, enum metadata_table table, uint32_t row,
                          char ***names);
void texts_release(char ***texts);

/* "A, B", from the positions `first` to below `end`. */
void texts_join(char *const *texts, size_t first, size_t end, char **text);

/* What a signature's references stand for. */
struct signature_scope {
    struct metadata *metadata;
    uint32_t method;       /* whose parameter names to show; 0 for none */
    char **arguments;      /* generic arguments: the type's, then the method's */
    size_t type_arguments; /* how many of them are the type's */
    /* For signatures that the runtime made, which hold the addresses of its types. */
    bool (*runtime_type)(void *context, uint64_t handle, char **text);
    void *context;
};

/* "(string item, ref int count)", from a method's signature (II.23.2.1). False if it is damaged
 * or too long. */
bool type_text_signature(const struct signature_scope *scope, struct cursor signature, char **text);
