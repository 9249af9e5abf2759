/* A plug-in that hands the engine a bad array, so that the agent's own code commits the fault that
 * the setting "Fault" names. It proves that the sanitized agent reports faults. */
#include <stdlib.h>
#include <string.h>

#include "clrlens_plugin.h"

static const struct clrlens_engine *engine;

static void module_loaded(void *context, const struct clrlens_module *module)
{
    (void)context;
    if (strcmp(module->name, "Calls.dll") != 0)
        return;
    const struct clrlens_method_id method = {module, 0x06000001};
    size_t offset = strcmp(engine->setting(engine, "Fault"), "misaligned") == 0;
    char *block = malloc(offset + sizeof method);
    if (!block)
        return;
    memcpy(block + offset, &method, sizeof method);
    /* Without the offset, the fault is a count that is too large. */
    engine->revert(engine, (const void *)(block + offset), offset ? 1 : 2);
    free(block);
}

bool clrlens_plugin_load(const struct clrlens_engine *given, struct clrlens_plugin *plugin)
{
    engine = given;
    *plugin =
        (struct clrlens_plugin){.version = CLRLENS_API_VERSION, .module_loaded = module_loaded};
    return true;
}
