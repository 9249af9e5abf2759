#include "host/plugin_api.h"

#include "base/alloc.h"
#include "host/log.h"
#include "host/modules.h"
#include "host/rejit.h"
#include "host/runtime.h"
#include "host/tokens.h"

static const struct client *client_of(const struct clrlens_engine *engine)
{
    return (const struct client *)engine;
}

static PRINTF(3, 4) void log_for_client(const struct clrlens_engine *self,
                                        enum clrlens_log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line_with(client_of(self)->identity.guid, level, format, arguments);
    va_end(arguments);
}

static const char *setting(const struct clrlens_engine *self, const char *name)
{
    char **settings = client_of(self)->identity.settings;
    for (size_t i = 0; i < arrlenu(settings); i += 2)
        if (strcasecmp(settings[i], name) == 0)
            return settings[i + 1];
    return NULL;
}

static void each_module(const struct clrlens_engine *self,
                        void (*visit)(void *context, const struct clrlens_module *module),
                        void *context)
{
    (void)self;
    modules_each(visit, context);
}

static bool rejit(const struct clrlens_engine *self, const struct clrlens_method_id *methods,
                  size_t count)
{
    return rejit_request(client_of(self), methods, count);
}

static void revert(const struct clrlens_engine *self, const struct clrlens_method_id *methods,
                   size_t count)
{
    rejit_revert(client_of(self), methods, count);
}

struct client *plugin_api_start_client(plugin_load_function *load,
                                       const struct client_identity *identity)
{
    const struct clrlens_engine engine = {
        .version = CLRLENS_API_VERSION,
        .runtime_major = runtime.major,
        .profiler_info = runtime.info,
        .log = log_for_client,
        .setting = setting,
        .each_module = each_module,
        .each_method = module_each_method,
        .rejit = rejit,
        .revert = revert,
        .insert_before = il_insert_before,
        .insert_after = il_insert_after,
        .add_local = il_add_local,
        .add_clause = il_add_clause,
        .type_token = tokens_type,
        .type_spec_token = tokens_type_spec,
        .member_token = tokens_member,
        .signature_token = tokens_signature,
        .string_token = tokens_string,
        .token_name = tokens_name,
    };
    struct client *client = clients_add(identity, &engine);
    if (!client)
        return NULL;
    if (load(&client->engine, &client->plugin) && client->plugin.version <= CLRLENS_API_VERSION)
        return client;
    /* A client that declines keeps its place, because it may have kept a pointer to its engine. */
    client->plugin = (struct clrlens_plugin){0};
    return NULL;
}
