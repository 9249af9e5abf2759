#include "engine/policy_edit.h"

#include <string.h>

#include "base/alloc.h"
#include "os/output.h"
#include "os/public_file.h"
#include "settings/policy.h"
#include "util/warn.h"

static bool has(json_t *policy, const char *list, const char *client)
{
    return policy_find(json_object_get(policy, list), client) >= 0;
}

static void add(json_t *policy, const char *list, const char *client)
{
    if (!json_object_get(policy, list))
        json_object_set_new(policy, list, json_array());
    if (!has(policy, list, client))
        json_array_append_new(json_object_get(policy, list), json_string(client));
}

static void drop(json_t *policy, const char *list, const char *client)
{
    for (int at; (at = policy_find(json_object_get(policy, list), client)) >= 0;)
        json_array_remove(json_object_get(policy, list), (size_t)at);
}

static void edit(json_t *policy, const char *client, bool enables)
{
    bool is_all = strcasecmp(client, "all") == 0;
    if (is_all)
        json_object_del(policy, "except");
    if (!enables) {
        add(policy, "block", client);
        drop(policy, "except", client);
    } else if (is_all) {
        json_object_del(policy, "block");
    } else {
        drop(policy, "block", client);
        if (has(policy, "block", "all"))
            add(policy, "except", client);
        if (json_object_get(policy, "allow"))
            add(policy, "allow", client);
    }
}

static bool save(const json_t *policy, const char *path, struct error *err)
{
    AUTO(output_release) struct output out = {0};
    if (!output_open(&out, path, err))
        return false;
    json_dumpf(policy, out.file, JSON_INDENT(2));
    fputc('\n', out.file);
    uid_t owner;
    if (!public_file_publish(&out, &owner, err))
        return false;
    struct error warning;
    if (!policy_is_safe(path, owner, &warning))
        warn_user("no client will be loaded, because of the policy %s: %s", path, warning.message);
    return true;
}

json_t *policy_edit(const char *path, const char *client, bool enables, struct error *err)
{
    AUTO(fd_release) int lock = public_file_lock(path);
    json_auto_t *policy = policy_read(path, err);
    if (!policy) {
        error_wrap(err, "the policy %s is left as it is", path);
        return NULL;
    }
    edit(policy, client, enables);
    return save(policy, path, err) ? json_incref(policy) : NULL;
}
