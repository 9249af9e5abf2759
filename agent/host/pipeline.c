/* For each client in order, the method's IL is decoded, verified, handed to the client, verified
 * again and encoded. The result replaces the code only if every step succeeded. So each client
 * starts from valid code, a bad edit is simply dropped, and the runtime never gets invalid IL. */
#include "host/pipeline.h"

#include "base/alloc.h"
#include "host/dump.h"
#include "host/il_maps.h"
#include "host/log.h"
#include "host/modules.h"
#include "host/runtime.h"
#include "host/runtime_async.h"
#include "host/tokens.h"
#include "metadata/signature.h"

struct step {
    const struct client *client;
    struct method_rewrite *rewrite;
};

void pipeline_refuse(const struct client *client, const struct clrlens_module *module,
                     uint32_t token, const char *reason)
{
    char name[2 * METADATA_MAX_NAME];
    if (!tokens_name(module, token, name, sizeof name))
        snprintf(name, sizeof name, "method 0x%08x", token);
    if (client->identity.guid)
        log_line(client->identity.guid, CLRLENS_LOG_ERROR,
                 "%s of %s runs without the edits of %s: %s", name, module->name,
                 client->identity.name, reason);
    if (client->plugin.method_refused)
        client->plugin.method_refused(client->plugin.context, module, token, reason);
}

static bool verify(const struct clrlens_module *module, uint32_t token, struct il_body *body,
                   struct error *err)
{
    struct cursor result;
    body->returns_no_value =
        runtime_async_result(module, token, &result) && signature_peek(result) == ELEMENT_VOID;
    return il_verify(body, err);
}

bool pipeline_check(const struct clrlens_module *module, uint32_t token, const struct il_code *code,
                    struct error *err)
{
    struct module_scope scope = tokens_scope(module);
    AUTO(il_release) struct il_body body;
    return (il_decode(&body, &scope.scope, scope.scope.signature(&scope.scope, token), code, err) &&
            verify(module, token, &body, err)) ||
           error_wrap(err, "the edited IL is invalid");
}

static bool edit(const struct client *client, const struct clrlens_method *method,
                 struct method_rewrite *rewrite, struct error *err)
{
    struct module_scope scope = tokens_scope(method->module);
    AUTO(il_release) struct il_body body;
    if (!il_decode(&body, &scope.scope, cursor_over(method->signature, method->signature_size),
                   &rewrite->code, err) ||
        !verify(method->module, method->token, &body, err))
        return error_wrap(err, "its IL cannot be followed");
    if (!client->plugin.instrument(client->plugin.context, method, &body.graph))
        return true;
    struct il_code edited = {0};
    if (!il_verify(&body, err) || !il_encode(&body, &edited, err))
        return error_wrap(err, "the edited IL is invalid");
    il_code_release(&rewrite->code);
    rewrite->code = edited;
    return rewrite->is_edited = true;
}

static void run_step(void *context, const struct clrlens_method *method)
{
    const struct step *step = context;
    struct error err;
    if (!edit(step->client, method, step->rewrite, &err))
        pipeline_refuse(step->client, method->module, method->token, err.message);
}

size_t pipeline_run(const struct clrlens_module *module, uint32_t token, uint64_t owners,
                    void *control)
{
    const uint8_t *bytes = NULL;
    uint32_t size = 0;
    struct method_rewrite rewrite = {.module = module,
                                     .token = token,
                                     .code.map = il_maps_copy(&module_of(module)->maps, token)};
    if (COM_OK(runtime.info, INFO_GET_IL_FUNCTION_BODY, module->id, token, &bytes, &size))
        bytes_append(&rewrite.code.bytes, bytes, size);
    CLIENTS_EACH (client) {
        if (!(owners >> client->index & 1))
            continue;
        dump_il(client, module, token, &rewrite.code, "before");
        if (client->rewrite)
            client->rewrite(client, &rewrite);
        else if (client->plugin.instrument)
            module_visit_method(module, token, run_step, &(struct step){client, &rewrite});
        dump_il(client, module, token, &rewrite.code, "after");
    }
    AUTO(il_code_release) struct il_code code = rewrite.code;
    if (rewrite.codegen_flags)
        COM_CALL(control, CONTROL_SET_CODEGEN_FLAGS, rewrite.codegen_flags);
    if (!rewrite.is_edited)
        return 0;
    /* After this call on .NET 11, the module's precompiled async methods throw
     * BadImageFormatException if they suspend for the first time. Edits add only references, and
     * those work without it. */
    if (runtime.major < FIRST_WITH_RUNTIME_ASYNC)
        COM_CALL(runtime.info, INFO_APPLY_METADATA, module->id);
    if (COM_OK(control, CONTROL_SET_BODY, arrlenu(code.bytes), code.bytes) && arrlenu(code.map))
        COM_CALL(control, CONTROL_SET_MAP, arrlenu(code.map), code.map);
    return arrlenu(code.bytes) + arrlenu(code.map) * sizeof *code.map;
}
