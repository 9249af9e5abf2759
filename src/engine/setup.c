#include "engine/setup.h"

#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "os/paths.h"
#include "os/process.h"
#include "os/self.h"
#include "settings/agent_names.h"
#include "settings/engine_names.h"

void engine_setup_release(struct engine_setup *setup)
{
    strings_release(&setup->profilers);
    strings_release(&setup->configs);
    free(setup->policy);
}

static bool is_agent(const char *class_text)
{
    struct guid class;
    return guid_parse(class_text, &class) && memcmp(&class, &AGENT_CLSID, sizeof class) == 0;
}

char *other_profiler_in(char *const *environment)
{
    const char *enabled = environment_value(environment, "CORECLR_ENABLE_PROFILING");
    const char *class = environment_value(environment, "CORECLR_PROFILER");
    const char *path = environment_value(environment, "CORECLR_PROFILER_PATH_64");
    path = path && *path ? path : environment_value(environment, "CORECLR_PROFILER_PATH");
    return enabled && strtoul(enabled, NULL, 16) && class && path && !is_agent(class)
               ? xasprintf("%s=%s", class, path)
               : NULL;
}

bool engine_setup_add_profiler(struct engine_setup *setup, const char *entry, struct error *err)
{
    AUTO(heap_release) char *copy = xstrdup(entry);
    char *path = copy, *class_text = strsep(&path, "="), usual[GUID_TEXT_SIZE];
    struct guid class;
    if (!path || !*path || !guid_parse(class_text, &class))
        return error_set(
            err, "'%s' is not {CLSID}=PATH, as in {" CLRIE_GUID "}=/opt/libprofiler.so", entry);
    if (is_agent(class_text))
        return error_set(err, "%s is the engine's own CLSID", class_text);
    AUTO(heap_release) char *absolute = absolute_path(path);
    if (strpbrk(absolute, AGENT_PROFILERS_SEPARATOR))
        return error_set(err, "a profiler's path cannot hold '%s'", AGENT_PROFILERS_SEPARATOR);
    guid_format(&class, usual);
    size_t at = 0;
    while (at < arrlenu(setup->profilers) && !text_starts_with(setup->profilers[at] + 1, usual))
        at++;
    if (at == arrlenu(setup->profilers))
        arrput(setup->profilers, NULL);
    free(setup->profilers[at]);
    setup->profilers[at] = xasprintf("{%s}=%s", usual, absolute);
    return true;
}

bool engine_setup_add_config(struct engine_setup *setup, const char *path, struct error *err)
{
    arrput(setup->configs, absolute_path(path));
    return !strchr(arrlast(setup->configs), ':') ||
           error_set(err, "a configuration's path cannot hold ':'");
}

void engine_setup_set_policy(struct engine_setup *setup, const char *path)
{
    free(setup->policy);
    setup->policy = absolute_path(path);
}

bool engine_setup_adopt(struct engine_setup *setup, struct error *err)
{
    AUTO(array_release) char **environment = self_environment();
    const char *listed = getenv(AGENT_PROFILERS_VARIABLE);
    AUTO(heap_release) char *list = xstrdup(listed ? listed : "");
    for (char *rest = list, *entry; (entry = strsep(&rest, AGENT_PROFILERS_SEPARATOR));)
        if (*entry && !engine_setup_add_profiler(setup, entry, err))
            return error_wrap(err, AGENT_PROFILERS_VARIABLE);
    AUTO(heap_release) char *other = other_profiler_in(environment);
    return !other || engine_setup_add_profiler(setup, other, err) ||
           error_wrap(err, "CORECLR_PROFILER and CORECLR_PROFILER_PATH");
}

char **engine_setup_settings(const struct engine_setup *setup, const char *agent_path)
{
    char **settings = NULL;
    arrput(settings, xstrdup("CORECLR_ENABLE_PROFILING=1"));
    arrput(settings, xstrdup("CORECLR_PROFILER=" AGENT_CLSID_TEXT));
    arrput(settings, xasprintf("CORECLR_PROFILER_PATH=%s", agent_path));
    arrput(settings, xasprintf("CORECLR_PROFILER_PATH_64=%s", agent_path));
    AUTO(array_release) char *list = NULL;
    ARRAY_EACH (profiler, setup->profilers)
        text_append(&list, "%s%s", list ? AGENT_PROFILERS_SEPARATOR : "", *profiler);
    if (list)
        arrput(settings, xasprintf(AGENT_PROFILERS_VARIABLE "=%s", list));
    /* A name of its own for each, so that an outer run's stay. */
    ARRAY_EACH (config, setup->configs)
        arrput(settings, xasprintf(CLRIE_CONFIG_PREFIX "clrlens_%08x=%s",
                                   (uint32_t)hash_bytes(*config, strlen(*config)), *config));
    if (setup->policy)
        arrput(settings, xasprintf(POLICY_VARIABLE "=%s", setup->policy));
    return settings;
}
