/* Between names and the tokens that a module was compiled with. */
#pragma once
#include "host/modules.h"

/* As clrlens_engine.token_name, for the tokens of the image. */
bool names_of_token(const struct clrlens_module *module, uint32_t token, char *name,
                    size_t capacity);

/* The row of a type's field or method of this name, or 0. `type` is a row too. */
uint32_t names_find_field(struct metadata *metadata, uint32_t type, const char *name);
uint32_t names_find_method(struct metadata *metadata, uint32_t type, const char *name,
                           uint32_t parameter_count);

/* The CustomAttribute row of a TypeDef's or a MethodDef's attribute of this type, or 0. */
uint32_t names_find_attribute(const struct clrlens_module *module, uint32_t token,
                              const char *type);
