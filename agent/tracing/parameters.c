#include "tracing/parameters.h"

#include "base/alloc.h"
#include "metadata/signature.h"
#include "wire/wire.h"

struct parameter *parameters_read(struct metadata *metadata, uint32_t method_row)
{
    struct method_signature signature =
        signature_of_method(module_blob(metadata, METHOD_DEF_SIGNATURE, method_row));
    struct metadata_list rows = metadata_list(metadata, METHOD_DEF_PARAMS, method_row);
    struct parameter *parameters = NULL;
    for (uint32_t position = 1; position <= MIN(signature.count, MOST_PARAMETERS); position++) {
        struct parameter parameter = {signature_take_type(&signature.parameters),
                                      metadata_take_param(metadata, &rows, position), PASSES_IN};
        uint32_t flags = parameter.row ? metadata_cell(metadata, PARAM_FLAGS, parameter.row) : 0;
        flags &= PARAM_IN | PARAM_OUT;
        if (signature_peek(parameter.type) == ELEMENT_BY_REF && flags != PARAM_IN)
            parameter.passing = flags == PARAM_OUT ? PASSES_OUT : PASSES_IN | PASSES_OUT;
        arrput(parameters, parameter);
    }
    return parameters;
}
