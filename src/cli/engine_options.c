#include "cli/engine_options.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "settings/config.h"
#include "settings/engine_names.h"
#include "settings/policy.h"

bool engine_options_take(struct engine_setup *setup, int option, struct error *err)
{
    switch (option) {
    case OPTION_PLUGIN:
        return engine_setup_add_config(setup, optarg, err) || error_wrap(err, "--plugin");
    case OPTION_PROFILER:
        return engine_setup_add_profiler(setup, optarg, err) || error_wrap(err, "--profiler");
    case OPTION_POLICY:
        engine_setup_set_policy(setup, optarg);
        return true;
    case OPTION_WORD:
        return error_set(err, "unexpected argument '%s'; a command comes after --", optarg);
    default:
        return false;
    }
}

const char *engine_options_policy(const struct engine_setup *setup)
{
    const char *named = setup->policy ? setup->policy : getenv(POLICY_VARIABLE);
    return named && *named ? named : DEFAULT_POLICY;
}

void engine_options_warn(const struct engine_setup *setup)
{
    struct error err;
    ARRAY_EACH (profiler, setup->profilers)
        if (access(strchr(*profiler, '=') + 1, R_OK) != 0)
            cli_warn("%s will be skipped: %m", *profiler);
    AUTO(configs_release) struct plugin_config *plugins = NULL;
    ARRAY_EACH (path, setup->configs)
        if (!config_read(open(*path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), *path, &plugins, &err))
            cli_warn("%s will be skipped: %s", *path, err.message);
    const char *path = engine_options_policy(setup);
    json_auto_t *policy = policy_is_safe(path, geteuid(), &err) ? policy_read(path, &err) : NULL;
    if (!policy)
        cli_warn("no client will be loaded, because of the policy %s: %s", path, err.message);
}
