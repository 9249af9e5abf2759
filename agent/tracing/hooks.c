#include "tracing/hooks.h"

#include "base/alloc.h"
#include "tracing/endpoints.h"
#include "tracing/requests.h"
#include "tracing/ring.h"

struct hooked {
    struct hooked_key {
        uintptr_t module, token;
    } key;
    hook *value;
};

void hooks_release(struct hooks *hooks)
{
    hmfree(hooks->methods);
}

static void add(struct hooks *hooks, struct clrlens_method_id method, hook *edit,
                struct clrlens_method_id **chosen)
{
    struct hooked_key key = {method.module->id, method.token};
    if (hmgeti(hooks->methods, key) >= 0)
        return;
    hmput(hooks->methods, key, edit);
    arrput(*chosen, method);
}

void hooks_add_module(struct hooks *hooks, const struct clrlens_module *module,
                      struct clrlens_method_id **chosen)
{
    AUTO(array_release) struct clrlens_method_id *users = NULL;
    if (hooks->renews_endpoints)
        endpoints_find_users(module, &users);
    ARRAY_EACH (user, users)
        add(hooks, *user, endpoints_weave, chosen);
    if (!hooks->follows_requests)
        return;
    struct request_bounds bounds = requests_find_bounds(module);
    if (!bounds.begin)
        return;
    add(hooks, (struct clrlens_method_id){module, bounds.begin}, requests_weave_begin, chosen);
    add(hooks, (struct clrlens_method_id){module, bounds.end}, requests_weave_end, chosen);
    live.ring->has_server = true;
}

hook *hooks_find(struct hooks *hooks, const struct clrlens_method *method)
{
    struct hooked_key key = {method->module->id, method->token};
    return hmget(hooks->methods, key);
}
