/* `disable` and `enable`. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/guid.h"
#include "base/text.h"
#include "cli/engine_options.h"
#include "os/output.h"
#include "settings/policy.h"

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
        cli_warn("no client will be loaded, because of the policy %s: %s", path, warning.message);
    return true;
}

static enum exit_status run(int argc, char **argv, struct error *err)
{
    static const struct option known[] = {{"policy", required_argument, NULL, OPTION_POLICY}, {0}};
    AUTO(engine_setup_release) struct engine_setup setup = {0};
    const char *client = NULL;
    for (int option; (option = option_next(argc, argv, known, err)) != OPTION_END;)
        if (option == OPTION_WORD ? !option_only_word(&client, err)
                                  : !engine_options_take(&setup, option, err))
            return EXIT_USAGE;
    json_auto_t *as_json = client ? json_string(client) : NULL;
    struct guid guid;
    if (!as_json || !*client || strchr(client, '/') ||
        (*client == '{' && !guid_parse(client, &guid)))
        return usage_error(err, "say which client: its name or its library's, its {CLSID}, or all");
    const char *path = engine_options_policy(&setup);
    bool enables = strcmp(argv[0], "enable") == 0;
    AUTO(fd_release) int lock = lock_folder(path);
    json_auto_t *policy = policy_read(path, err);
    if (!policy) {
        error_wrap(err, "the policy %s is left as it is", path);
        return EXIT_FAILED;
    }
    edit(policy, client, enables);
    if (!save(policy, path, err))
        return EXIT_FAILED;
    text_print(stdout, "%s is %s in %s, from each process's next start.\n", client,
               enables ? "enabled" : "disabled", path);
    for (size_t i = 0; enables && i < json_array_size(json_object_get(policy, "block")); i++) {
        const char *blocked =
            json_string_value(json_array_get(json_object_get(policy, "block"), i));
        if (strcasecmp(blocked, "all") != 0)
            text_print(stdout, "%s stays blocked, under any of its names.\n", blocked);
    }
    return EXIT_DONE;
}

#define HELP(command, effect)                                                                      \
    "Usage: clrlens " command " NAME|{CLSID}|all [--policy FILE]\n\n"                              \
    "Edits the policy, so that the engine " effect " from each process's next start.\n"            \
    "NAME is a plug-in's name, or the file name of a client's library. The default policy is\n"    \
    "$CLRLENS_POLICY, or /etc/clrlens/policy.json.\n"

const struct command disable_command = {
    .name = "disable",
    .purpose = "keep a profiler or a plug-in, or all, from loading",
    .help = HELP("disable", "skips that client"),
    .run = run,
};

const struct command enable_command = {
    .name = "enable",
    .purpose = "undo disable",
    .help = HELP("enable", "loads that client again"),
    .run = run,
};
