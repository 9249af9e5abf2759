#include "clr/discover.h"

#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "secrets/secrets.h"
#include "target/live.h"

/* The length of `name` without an assembly's extension. */
static size_t stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    bool assembly = dot && (strcasecmp(dot, ".dll") == 0 || strcasecmp(dot, ".exe") == 0);
    return assembly ? (size_t)(dot - name) : strlen(name);
}

/* `dotnet [exec] [--OPTION VALUE]... App.dll`; anything else is an SDK command. */
static const char *entry_assembly(char *const *command)
{
    size_t at = 1, count = arrlenu(command);
    if (at < count && strcmp(command[at], "exec") == 0)
        at++;
    while (at < count && text_starts_with(command[at], "--"))
        at += 2;
    return at < count && command[at][stem_length(command[at])] ? path_file_name(command[at]) : NULL;
}

static const char *find_diagnostics_switch(const struct process *process)
{
    static const char *const switches[] = {
        "DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_IPC", "COMPlus_EnableDiagnostics",
        "COMPlus_EnableDiagnostics_IPC"};
    AUTO(strings_release) char **environment = process_strings(process, "environ");
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        const char *value = environment_value(environment, switches[i]);
        if (value && strcmp(value, "0") == 0)
            return switches[i];
    }
    return NULL;
}

void dotnet_process_name(struct target *target, struct dotnet_process *found)
{
    found->command = target_command(target);
    ARRAY_EACH (word, found->command)
        text_repair(*word);
    found->executable = xstrdup(found->command ? path_file_name(found->command[0]) : "");
    const char *entry =
        strcmp(found->executable, "dotnet") == 0 ? entry_assembly(found->command) : NULL;
    found->name =
        entry ? xasprintf("%.*s", (int)stem_length(entry), entry) : xstrdup(found->executable);
}

bool dotnet_process_read(pid_t pid, struct dotnet_process *found)
{
    *found = (struct dotnet_process){.pid = pid};
    AUTO(target_release) struct target *target = live_target_open(pid);
    AUTO(maps_release) struct maps maps = {0};
    if (!target)
        return false;
    const struct process *process = live_target_process(target);
    found->denied = !target_load_maps(target, &maps);
    if (found->denied)
        found->identity = (struct runtime_identity){
            .kind = runtime_suspected(process) ? RUNTIME_CORECLR : RUNTIME_NONE,
            .version = "unknown"};
    else if (maps.all)
        found->identity = runtime_identify(target, &maps);
    if (found->identity.kind == RUNTIME_NONE)
        return false;

    dotnet_process_name(target, found);
    found->user = user_name((uid_t)process_status_number(process, "Uid"));
    text_repair(found->user);
    found->diagnostics_off = find_diagnostics_switch(process);
    return true;
}

void dotnet_process_release(struct dotnet_process *process)
{
    free(process->name);
    free(process->executable);
    free(process->user);
    strings_release(&process->command);
}

struct dotnet_process *dotnet_processes_list(void)
{
    struct dotnet_process *processes = NULL, found;
    AUTO(array_release) pid_t *pids = process_list_all();
    ARRAY_EACH (pid, pids)
        if (dotnet_process_read(*pid, &found))
            arrput(processes, found);
    return processes;
}

void dotnet_processes_release(struct dotnet_process **processes)
{
    ARRAY_EACH (process, *processes)
        dotnet_process_release(process);
    arrfree(*processes);
}

bool dotnet_process_matches(const struct dotnet_process *process, const char *name)
{
    size_t stem = stem_length(name);
    return strcasecmp(process->executable, name) == 0 ||
           (strlen(process->name) == stem && strncasecmp(process->name, name, stem) == 0);
}

char *dotnet_process_command_line(const struct dotnet_process *process)
{
    AUTO(array_release) char **words = NULL;
    ARRAY_EACH (word, process->command)
        arrput(words, xstrdup(*word));
    secrets_mask_command(words);
    AUTO(array_release) char *line = NULL;
    ARRAY_EACH (word, words) {
        text_append(&line, word == words ? "%s" : " %s", *word);
        free(*word);
    }
    return xstrdup(line ? line : "");
}
