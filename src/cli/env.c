#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/engine_options.h"
#include "link/agent_file.h"
#include "os/output.h"
#include "os/public_file.h"

/* Each character of `special` is written as the escape at its position. */
static const struct format {
    const char *name, *heading, *line;
    const char *special, *escapes[3];
} FORMATS[] = {
    {"shell", "", "export %s='%s'\n", "'", {"'\\''"}},
    {"systemd", "[Service]\n", "Environment=\"%s=%s\"\n", "\\\"%", {"\\\\", "\\\"", "%%"}},
    {"docker", "", "ENV %s=\"%s\"\n", "\\\"$", {"\\\\", "\\\"", "\\$"}},
    {"kubernetes", "env:\n", "  - name: %s\n    value: '%s'\n", "'$", {"''", "$$"}},
};

static bool print_settings(const struct format *format, char **settings, struct error *err)
{
    ARRAY_EACH (setting, settings) {
        AUTO(heap_release) char *escaped = text_escape(*setting);
        if (strcmp(escaped, *setting) != 0)
            return error_set(err, "a path has a control character, or is not UTF-8: %s", *setting);
    }
    fputs(format->heading, stdout);
    ARRAY_EACH (setting, settings) {
        char *value = *setting, *name = strsep(&value, "=");
        AUTO(array_release) char *quoted = NULL;
        for (; *value; value++) {
            const char *special = strchr(format->special, *value);
            text_append(&quoted, "%s",
                        special ? format->escapes[special - format->special] : (char[]){*value, 0});
        }
        printf(format->line, name, quoted ? quoted : "");
    }
    return true;
}

/* A heap text. The file is replaced, not written over: running processes have it mapped. */
static char *unpack_agent(const char *folder, struct error *err)
{
    bool is_new = public_folder_create(folder);
    AUTO(heap_release) char *absolute = folder_prepare(folder, err);
    if (!absolute)
        return NULL;
    char *path = xasprintf("%s/libclrlens.so", absolute);
    AUTO(output_release) struct output out = {0};
    if (!output_open(&out, path, err) || !agent_file_write(fileno(out.file), err) ||
        !output_publish(&out, err)) {
        free(path);
        return NULL;
    }
    struct folder_traits traits = public_folder_traits(absolute);
    if (traits.forbids_code)
        warn_user("%s is noexec, so nothing can be loaded from it", absolute);
    else if (traits.is_in_memory)
        warn_user("%s is in memory, and will be gone after a reboot", absolute);
    if (!is_new && traits.is_private)
        warn_user("%s is closed to other users; the service's user must be able to read it",
                  absolute);
    return path;
}

struct env_request {
    struct engine_setup setup;
    const char *folder, *format;
};

static void request_release(struct env_request *request)
{
    engine_setup_release(&request->setup);
}

#define FIELD(name) offsetof(struct env_request, name)

static const struct option_spec options[] = {
    {"agent-dir", "DIR", FIELD(folder), .help = "where the engine is unpacked"},
    {"format", "FORMAT", FIELD(format),
     .help = "shell (the default), systemd, docker or kubernetes",
     .choices = "shell|systemd|docker|kubernetes"},
    ENGINE_OPTIONS(FIELD(setup)),
    {0},
};

static enum exit_status run(int argc, char **argv, struct error *err)
{
    AUTO(request_release) struct env_request request = {.format = "shell"};
    char **rest;
    if (!options_parse(options, argc, argv, &request, &rest, err))
        return EXIT_USAGE;
    const struct format *format = FORMATS;
    while (format < FORMATS + COUNT_OF(FORMATS) && strcasecmp(format->name, request.format) != 0)
        format++;
    if (format == FORMATS + COUNT_OF(FORMATS))
        return usage_error(err, "--format: '%s' is not shell, systemd, docker or kubernetes",
                           request.format);
    if (!request.folder || rest)
        return usage_error(
            err, "env takes no command, and needs --agent-dir: a folder that outlasts reboots");
    engine_options_warn(&request.setup);
    AUTO(heap_release) char *agent = unpack_agent(request.folder, err);
    AUTO(strings_release)
    char **settings = agent ? engine_setup_settings(&request.setup, agent) : NULL;
    return agent && print_settings(format, settings, err) ? EXIT_DONE : EXIT_FAILED;
}

const struct command env_command = {
    .name = "env",
    .purpose = "print the settings that give a service what run would",
    .usage = "Usage: clrlens env --agent-dir DIR [--format FORMAT] [OPTIONS]\n"
             "\n"
             "Unpacks the engine into DIR, which must outlast reboots, and prints the variables to "
             "set.\n",
    .options = options,
    .run = run,
};
