#include "engine/policy_edit.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text_add.h"
#include "engine/policy_text.h"
#include "os/output.h"
#include "os/public_file.h"
#include "settings/policy.h"
#include "util/warn.h"

/* The position of a client in a list, or -1. */
static int find(const char *text, const char *list, const char *client)
{
    struct error ignored;
    json_auto_t *policy = policy_parse(text, &ignored);
    return policy_find(json_object_get(policy, list), client);
}

static void add(char **text, const char *list, const char *client)
{
    if (find(*text, list, client) < 0)
        policy_text_add_entry(text, list, client);
}

static void drop(char **text, const char *list, const char *client)
{
    for (int at; (at = find(*text, list, client)) >= 0;)
        policy_text_remove_entry(text, list, (size_t)at);
}

char *policy_edit_text(const char *original, const char *client, bool enables, struct error *err)
{
    json_auto_t *policy = policy_parse(original, err);
    if (!policy)
        return NULL;
    char *text = NULL;
    text_add(&text, original);
    bool is_all = strcasecmp(client, "all") == 0;
    if (is_all)
        policy_text_remove_list(&text, "except");
    if (!enables) {
        add(&text, "block", client);
        drop(&text, "except", client);
    } else if (is_all) {
        policy_text_remove_list(&text, "block");
    } else {
        drop(&text, "block", client);
        if (find(text, "block", "all") >= 0)
            add(&text, "except", client);
        if (json_object_get(policy, "allow"))
            add(&text, "allow", client);
    }
    return text;
}

static bool save(const char *text, const char *path, struct error *err)
{
    AUTO(output_release) struct output out = {0};
    if (!output_open(&out, path, err))
        return false;
    fputs(text, out.file);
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
    AUTO(array_release) char *original = policy_read_text(path, err);
    AUTO(array_release)
    char *text = original ? policy_edit_text(original, client, enables, err) : NULL;
    json_auto_t *policy = text ? policy_parse(text, err) : NULL;
    if (!policy) {
        error_wrap(err, "the policy %s is left as it is", path);
        return NULL;
    }
    return save(text, path, err) ? json_incref(policy) : NULL;
}
