#include "tracing/recursion.h"

#include <string.h>

#include "base/alloc.h"
#include "host/modules.h"
#include "il/body.h"
#include "metadata/signature.h"

enum { PARENT_IS_TYPE_SPEC = 4 };

/* A generic type's methods call each other through references, whose parent is an instantiation. */
static bool refers_to(struct metadata *metadata, uint32_t reference, uint32_t method)
{
    uint32_t parent = metadata_cell(metadata, MEMBER_REF_CLASS, reference);
    char name[METADATA_MAX_NAME], wanted_name[METADATA_MAX_NAME];
    if (parent % 8 != PARENT_IS_TYPE_SPEC ||
        strcmp(metadata_string(metadata, MEMBER_REF_NAME, reference, name),
               metadata_string(metadata, METHOD_DEF_NAME, method, wanted_name)) != 0)
        return false;
    struct cursor type = module_blob(metadata, TYPE_SPEC_SIGNATURE, parent / 8);
    if (signature_element(&type) != ELEMENT_INSTANCE)
        return false;
    signature_element(&type);
    if (signature_token(&type) != token_of(TABLE_TYPE_DEF, metadata_method_owner(metadata, method)))
        return false;
    struct cursor given = module_blob(metadata, MEMBER_REF_SIGNATURE, reference);
    struct cursor wanted = module_blob(metadata, METHOD_DEF_SIGNATURE, method);
    return given.size && given.size == wanted.size &&
           memcmp(given.data, wanted.data, given.size) == 0;
}

static bool stands_for(struct metadata *metadata, uint32_t token, uint32_t method)
{
    if (token_table(token) == TABLE_METHOD_SPEC) {
        uint32_t coded = metadata_cell(metadata, METHOD_SPEC_METHOD, token_row(token));
        token = token_of(coded % 2 ? TABLE_MEMBER_REF : TABLE_METHOD_DEF, coded / 2);
    }
    if (token_table(token) == TABLE_MEMBER_REF)
        return refers_to(metadata, token_row(token), token_row(method));
    return token == method;
}

bool method_calls(const struct clrlens_module *module, uint32_t caller, uint32_t callee)
{
    struct metadata metadata = module_metadata(module);
    struct cursor code = il_instructions(module_il_body(module, caller));
    for (uint32_t token; (token = il_next_callee(&code));)
        if (stands_for(&metadata, token, callee))
            return true;
    return false;
}
