
#include "base/alloc.h"
#include "cli/cli.h"
#include "clr/selection.h"
#include "export/snapshot_json.h"
#include "os/self.h"
#include "report/snapshot_text.h"
#include "snapshot/dump_snapshot.h"
#include "snapshot/live_snapshot.h"

struct stacks_options {
    const char *target;
    const char **folders; /* a growing array */
    bool all, json, no_async;
    struct snapshot_style style;
};

/* Prints the threads at once if the heap takes long. */
struct early_printer {
    struct snapshot_request request;
    struct snapshot_style style;
    uint32_t *summaries; /* a growing array */
    size_t notes;
};

static void print_early(struct snapshot_request *request, const struct snapshot *snapshot)
{
    struct early_printer *early = (struct early_printer *)request;
    early->style.is_partial = true;
    early->notes = arrlenu(snapshot->notes);
    ARRAY_EACH (finding, snapshot->findings)
        arrput(early->summaries, finding->summary);
    snapshot_print(snapshot, early->style, stdout);
    puts("\nReading the heap for requests and awaits; --no-async leaves that out.");
    fflush(stdout);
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
    struct early_printer early = {{options->no_async, options->json ? NULL : print_early},
                                  .style = options->style};
    if (!live_snapshot_take(pid, &early.request, &snapshot, err))
        return false;
    if (early.style.is_partial)
        snapshot_print_rest(&snapshot, early.summaries, early.notes, options->style, stdout);
    else
        print(&snapshot, options);
    arrfree(early.summaries);
    return true;
}

static bool show_dump(const struct stacks_options *options, struct error *err)
{
    AUTO(snapshot_deinit) struct snapshot snapshot;
    snapshot_init(&snapshot);
    if (!dump_snapshot_take(options->target, options->folders, options->no_async, &snapshot, err))
        return false;
    print(&snapshot, options);
    return true;
}

static void options_release(struct stacks_options *options)
{
    arrfree(options->folders);
}

#define FIELD(name) offsetof(struct stacks_options, name)

static const struct option_spec table[] = {
    {OPERAND, "TARGET", FIELD(target), .parse = parse_only_operand},
    {"all", NULL, FIELD(all), .help = "take every process of that name"},
    {"files", "DIR", FIELD(folders), parse_repeated_text,
     .help = "seek a dump's assemblies, PDBs and libraries in this folder too"},
    {"full", NULL, FIELD(style.every_frame), .help = "list every thread and every frame"},
    {"no-async", NULL, FIELD(no_async),
     .help = "leave the heap unread, and so requests and awaits"},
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
        failures++;
    }
    if (failures)
        error_set(err, "%zu of %zu processes could not be read", failures, arrlenu(pids));
    return pids && !failures ? EXIT_DONE : EXIT_FAILED;
}

const struct command stacks_command = {
    .name = "stacks",
    .purpose = "say why a process is hung or hot, and show its threads' stacks",
    .usage =
        "Usage: clrlens stacks TARGET [--all] [--full] [--no-async] [--json]\n"
        "       clrlens stacks DUMP [--files DIR]... [--full] [--no-async] [--json]\n"
        "\n"
        "Shows findings (a deadlock, stalled requests, ...), the requests in flight, the pending\n"
        "awaits and the threads that matter of TARGET, a PID or a name, or of DUMP, a core file\n"
        "or a minidump.\n"
        "The others are counted. Equal stacks are shown once; '>' marks the application's "
        "frames.\n",
    .options = table,
    .run = run,
};
