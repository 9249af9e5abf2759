
#include "base/alloc.h"
#include "cli/cli.h"
#include "clr/selection.h"
#include "export/snapshot_json.h"
#include "os/self.h"
#include "recorder/fallback.h"
#include "report/snapshot_text.h"
#include "snapshot/dump_snapshot.h"
#include "snapshot/live_snapshot.h"

struct stacks_options {
    const char *target;
    const char **folders; /* a growing array */
    bool all, json;
    struct snapshot_style style;
};

static bool take_snapshot(pid_t pid, struct snapshot *snapshot, struct error *err)
{
    struct attach_failure failure;
    struct clr *clr = clr_attach(pid, &failure);
    if (clr)
        return live_snapshot_take(clr, snapshot, err) || fallback_snapshot_take(pid, snapshot, err);
    *err = failure.error;
    return fallback_applies(failure.kind) && fallback_snapshot_take(pid, snapshot, err);
}

static void print(const struct snapshot *snapshot, const struct stacks_options *options)
{
    if (options->json)
        snapshot_write_json(snapshot, stdout);
    else
        snapshot_print(snapshot, options->style, stdout);
}

static bool show(pid_t pid, const struct stacks_options *options, struct error *err)
{
    AUTO(snapshot_deinit) struct snapshot snapshot;
    snapshot_init(&snapshot);
    if (!take_snapshot(pid, &snapshot, err))
        return false;
    print(&snapshot, options);
    return true;
}

static bool show_dump(const struct stacks_options *options, struct error *err)
{
    AUTO(snapshot_deinit) struct snapshot snapshot;
    snapshot_init(&snapshot);
    if (!dump_snapshot_take(options->target, options->folders, &snapshot, err))
        return false;
    print(&snapshot, options);
    return true;
}

static void options_release(struct stacks_options *options)
{
    arrfree(options->folders);
}

static bool parse_folder(const struct argument *argument, struct error *err)
{
    (void)err;
    const char ***folders = argument->field;
    arrput(*folders, argument->text);
    return true;
}

#define FIELD(name) offsetof(struct stacks_options, name)

static const struct option_spec table[] = {
    {OPERAND, "TARGET", FIELD(target), .parse = parse_only_operand},
    {"all", NULL, FIELD(all), .help = "take every process of that name"},
    {"files", "DIR", FIELD(folders), parse_folder,
     .help = "seek a dump's assemblies, PDBs and libraries in this folder too"},
    {"full", NULL, FIELD(style.every_frame), .help = "list every thread and every frame"},
    {"json", NULL, FIELD(json), .help = "one object for each process, on one line"},
    {0},
};

static enum exit_status run(int argc, char **argv, struct error *err)
{
    AUTO(options_release)
    struct stacks_options options = {.style.colour =
                                         self_is_terminal(stdout) && !getenv("NO_COLOR")};
    char **rest;
    if (!options_parse(table, argc, argv, &options, &rest, err))
        return EXIT_USAGE;
    if (!options.target || rest)
        return usage_error(err, TARGET_MISSING);
    if (target_names_dump(options.target))
        return show_dump(&options, err) ? EXIT_DONE : EXIT_FAILED;
    if (options.folders)
        return usage_error(err, "--files is for a dump, and there is no file '%s'", options.target);

    AUTO(array_release) pid_t *pids = target_resolve(options.target, options.all, err);
    size_t failures = 0;
    ARRAY_EACH (pid, pids) {
        if (pid > pids && !options.json)
            putchar('\n');
        if (show(*pid, &options, err))
            continue;
        if (arrlenu(pids) == 1)
            return EXIT_FAILED;
        warn_user("%s", err->message);
        error_set(err, "%zu of %zu processes could not be read", ++failures, arrlenu(pids));
    }
    return pids && !failures ? EXIT_DONE : EXIT_FAILED;
}

const struct command stacks_command = {
    .name = "stacks",
    .purpose = "say why a process is hung or hot, and show its threads' stacks",
    .usage =
        "Usage: clrlens stacks TARGET [--all] [--full] [--json]\n"
        "       clrlens stacks DUMP [--files DIR]... [--full] [--json]\n"
        "\n"
        "Shows findings (a deadlock, a stalled GC, ...) and then the threads that matter of\n"
        "TARGET, a PID or a name, or of DUMP, a core file. The others are counted. Threads with\n"
        "the same stack are shown once; '>' marks the application's own frames.\n",
    .options = table,
    .run = run,
};
