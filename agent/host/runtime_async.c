#include "host/runtime_async.h"

#include "base/alloc.h"
#include "base/text.h"
#include "metadata/type_text.h"

enum { IMPLEMENTATION_ASYNC = 0x2000 };

bool runtime_async_is_marked(const struct clrlens_module *module, uint32_t token)
{
    struct metadata metadata = module_metadata(module);
    return metadata_cell(&metadata, METHOD_DEF_IMPLEMENTATION, token_row(token)) &
           IMPLEMENTATION_ASYNC;
}

bool runtime_async_result(const struct clrlens_module *module, uint32_t token,
                          struct cursor *result)
{
    static const uint8_t nothing = ELEMENT_VOID;
    if (!runtime_async_is_marked(module, token))
        return false;
    struct metadata metadata = module_metadata(module);
    struct cursor signature = module_blob(&metadata, METHOD_DEF_SIGNATURE, token_row(token));
    struct cursor arguments;
    AUTO(array_release)
    char *name = type_text_split(&metadata, signature_of_method(signature).result, &arguments);
    if (strcmp(name, "System.Threading.Tasks.Task") != 0 &&
        strcmp(name, "System.Threading.Tasks.ValueTask") != 0)
        return false;
    *result = arguments.size ? signature_take_type(&arguments) : cursor_over(&nothing, 1);
    return true;
}
