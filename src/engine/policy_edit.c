#include "engine/policy_edit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "engine/setup.h"
#include "os/output.h"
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

/* Returns the descriptor that holds the lock: two edits at once must both take effect. */
static int lock_folder(const char *path)
{
    AUTO(heap_release) char *folder = absolute_path(path);
    strrchr(folder, '/')[1] = 0;
    mode_t mask = umask(022);
    mkdir(folder, 0755);
    umask(mask);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int waited_ms = 0; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && waited_ms < 5000;
         waited_ms++)
        usleep(1000);
    return fd;
}

static bool save(const json_t *policy, const char *path, struct error *err)
{
    struct stat old;
    bool existed = stat(path, &old) == 0;
    AUTO(output_release) struct output out = {0};
    if (!output_open(&out, path, err))
        return false;
    json_dumpf(policy, out.file, JSON_INDENT(2));
    fputc('\n', out.file);
    int fd = fileno(out.file);
    if (existed)
        (void)!fchown(fd, old.st_uid, old.st_gid);
    if (fchmod(fd, 0644) != 0 || fflush(out.file) != 0 || fsync(fd) != 0)
        return error_errno(err, "cannot write %s", path);
    struct error warning;
    if (!output_publish(&out, err))
        return false;
    if (!policy_is_safe(path, existed ? old.st_uid : geteuid(), &warning))
        warn_user("no client will be loaded, because of the policy %s: %s", path, warning.message);
    return true;
}

json_t *policy_edit(const char *path, const char *client, bool enables, struct error *err)
{
    AUTO(fd_release) int lock = lock_folder(path);
    json_auto_t *policy = policy_read(path, err);
    if (!policy) {
        error_wrap(err, "the policy %s is left as it is", path);
        return NULL;
    }
    edit(policy, client, enables);
    return save(policy, path, err) ? json_incref(policy) : NULL;
}
