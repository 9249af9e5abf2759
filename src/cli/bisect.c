#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/engine_options.h"
#include "cli/source.h"
#include "engine/trial.h"
#include "export/json.h"
#include "link/agent_file.h"
#include "os/interrupt.h"
#include "os/output.h"
#include "settings/config.h"
#include "settings/engine_names.h"

enum { OPTION_JSON = OPTION_AFTER_ENGINE, OPTION_TIMEOUT, OPTION_REPEAT };
enum { MOST_CLIENTS = 63 };

struct suspect {
    char *guid, *name; /* the GUID has braces */
};

struct bisection {
    struct engine_setup setup;
    char **command;
    uint64_t limit_ns, repeats;
    char *logs;
    bool json;

    struct agent_file agent;
    struct suspect *suspects;
    json_t *runs;
    bool is_flaky, has_stopped;
    struct error *err;
};

/* A set of clients has a bit for each suspect. */
#define BARE UINT64_MAX

static void bisection_release(struct bisection *bisection)
{
    engine_setup_release(&bisection->setup);
    agent_file_release(&bisection->agent);
    ARRAY_EACH (suspect, bisection->suspects) {
        free(suspect->guid);
        free(suspect->name);
    }
    arrfree(bisection->suspects);
    json_decref(bisection->runs);
    free(bisection->logs);
}

static void add_suspect(struct bisection *bisection, const char *guid, const char *name)
{
    ARRAY_EACH (known, bisection->suspects)
        if (strncmp(known->guid + 1, guid, GUID_TEXT_SIZE - 1) == 0)
            return;
    arrput(bisection->suspects,
           ((struct suspect){xasprintf("{%.*s}", GUID_TEXT_SIZE - 1, guid), xstrdup(name)}));
}

static void list_suspects(struct bisection *bisection)
{
    ARRAY_EACH (profiler, bisection->setup.profilers)
        add_suspect(bisection, *profiler + 1, path_file_name(*profiler));
    AUTO(strings_release) char **paths = config_paths(environ, SIZE_MAX, CLRIE_CONFIG_PREFIX);
    ARRAY_EACH (path, bisection->setup.configs)
        arrput(paths, xstrdup(*path));
    AUTO(configs_release) struct plugin_config *plugins = NULL;
    struct error ignored;
    ARRAY_EACH (path, paths)
        config_read(open(*path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), *path, &plugins, &ignored);
    ARRAY_EACH (plugin, plugins)
        add_suspect(bisection, plugin->guid, plugin->name);
}

static json_t *guids_of(const struct bisection *bisection, uint64_t set)
{
    json_t *guids = json_array();
    for (size_t i = 0; set != BARE && i < arrlenu(bisection->suspects); i++)
        if (set >> i & 1)
            json_array_append_new(guids, json_string(bisection->suspects[i].guid));
    return guids;
}

/* A growing text. */
static char *describe(const struct bisection *bisection, uint64_t set)
{
    char *text = NULL;
    for (size_t i = 0; set != BARE && i < arrlenu(bisection->suspects); i++)
        if (set >> i & 1)
            text_append(&text, "%s%s %s", text ? " and " : "", bisection->suspects[i].name,
                        bisection->suspects[i].guid);
    if (!text)
        text_append(&text, set == BARE ? "no profiler" : "the empty engine");
    return text;
}

static char **settings_for(const struct bisection *bisection, uint64_t set, const char *stem)
{
    char **settings = NULL;
    if (set == BARE) {
        arrput(settings, xstrdup("CORECLR_ENABLE_PROFILING=0"));
        return settings;
    }
    settings = engine_setup_settings(&bisection->setup, bisection->agent.path);
    AUTO(heap_release) char *guids = json_to_text(guids_of(bisection, set));
    arrput(settings, xasprintf(ONLY_VARIABLE "=%s", guids));
    arrput(settings, xasprintf(CLRIE_PREFIX "FileLogPath=%s-engine.txt", stem));
    if (!getenv(CLRIE_PREFIX "FileLog") && !getenv(CLRIE_PREFIX "LogLevel"))
        arrput(settings, xstrdup(CLRIE_PREFIX "FileLog=Errors|Messages"));
    return settings;
}

/* One failure is enough; success takes all the repeats. False too once the bisection has stopped.
 */
static bool fails_with(struct bisection *bisection, uint64_t set)
{
    AUTO(array_release) char *title = describe(bisection, set);
    for (uint64_t repeat = 1; repeat <= bisection->repeats && !bisection->has_stopped; repeat++) {
        size_t number = json_array_size(bisection->runs) + 1;
        AUTO(heap_release) char *stem = xasprintf("%s/%03zu", bisection->logs, number);
        AUTO(heap_release) char *log = xasprintf("%s-output.txt", stem);
        AUTO(strings_release) char **settings = settings_for(bisection, set, stem);
        AUTO(heap_release) char *failure = NULL;
        bisection->has_stopped =
            !trial_run(&(struct trial){bisection->command, settings, log, bisection->limit_ns},
                       &failure, bisection->err);
        if (bisection->has_stopped)
            break;
        cli_warn("run %zu, with %s: %s", number, title, failure ? failure : "succeeded");
        text_repair(log);
        json_array_append_new(bisection->runs,
                              json_pack("{sb so ss? ss}", "engine", set != BARE, "clients",
                                        guids_of(bisection, set), "failure", failure, "log", log));
        bisection->is_flaky |= failure && repeat > 1;
        if (failure)
            return true;
    }
    return false;
}

static const char *find_verdict(struct bisection *bisection, uint64_t *culprits)
{
    size_t count = arrlenu(bisection->suspects);
    if (fails_with(bisection, BARE))
        return "application";
    if (fails_with(bisection, 0))
        return "engine";
    for (size_t i = 0; i < count; i++)
        *culprits |= (uint64_t)fails_with(bisection, UINT64_C(1) << i) << i;
    if (*culprits)
        return "client";
    uint64_t set = (UINT64_C(1) << count) - 1;
    if (count < 2 || !fails_with(bisection, set))
        return "no-failure";
    /* Until no one client can be left out: one may only mask what another does. */
    for (uint64_t before = 0; before != set;) {
        before = set;
        for (size_t i = 0; i < count && __builtin_popcountll(set) > 2; i++)
            if (set >> i & 1 && fails_with(bisection, set & ~(UINT64_C(1) << i)))
                set &= ~(UINT64_C(1) << i);
    }
    *culprits = set;
    return "conflict";
}

static void print_verdict(const struct bisection *bisection, const char *verdict, uint64_t culprits)
{
    AUTO(array_release) char *names = describe(bisection, culprits);
    if (culprits)
        text_print(stdout,
                   "%s: it fails with %s %s. 'clrlens disable {CLSID}' keeps one from loading.\n",
                   verdict, names,
                   strcmp(verdict, "client") != 0 ? "together, and with none of them alone"
                   : culprits & (culprits - 1)    ? "each alone"
                                                  : "alone");
    else
        printf("%s: %s\n", verdict,
               strcmp(verdict, "application") == 0 ? "it fails with no profiler at all."
               : strcmp(verdict, "engine") == 0
                   ? "it fails with clrlens's engine alone, and not without it."
                   : "every run succeeded. A rare failure needs a higher --repeat.");
    if (bisection->is_flaky)
        puts("The failure does not come every time, so the verdict may be wrong; a higher --repeat "
             "makes it surer.");
    text_print(stdout, "Logs: %s\n", bisection->logs);
}

static bool read_options(struct bisection *bisection, int argc, char **argv, struct error *err)
{
    static const struct option known[] = {ENGINE_OPTIONS,
                                          {"json", no_argument, NULL, OPTION_JSON},
                                          {"timeout", required_argument, NULL, OPTION_TIMEOUT},
                                          {"repeat", required_argument, NULL, OPTION_REPEAT},
                                          {"output", required_argument, NULL, 'o'},
                                          {0}};
    for (int option; (option = option_next(argc, argv, known, err)) != OPTION_END;) {
        bisection->json |= option == OPTION_JSON;
        if (option == 'o') {
            free(bisection->logs);
            bisection->logs = xstrdup(optarg);
        }
        bool is_taken =
            option == OPTION_TIMEOUT
                ? option_duration("--timeout", MILLISECOND, &bisection->limit_ns, err)
            : option == OPTION_REPEAT
                ? count_parse(optarg, &bisection->repeats, err) || error_wrap(err, "--repeat")
                : option == OPTION_JSON || option == 'o' ||
                      engine_options_take(&bisection->setup, option, err);
        if (!is_taken)
            return false;
    }
    bisection->command = argv + optind;
    list_suspects(bisection);
    if (arrlenu(bisection->suspects) > MOST_CLIENTS)
        return error_set(err, "at most %d clients can be loaded", MOST_CLIENTS);
    return optind < argc || error_set(err, "say what to run: -- and a command that fails");
}

static bool prepare_logs(struct bisection *bisection, struct error *err)
{
    AUTO(heap_release) char *unused_name = source_capture_path(NULL, "bisect", NULL);
    AUTO(heap_release)
    char *folder = bisection->logs ? bisection->logs : path_with_extension(unused_name, "");
    return (bisection->logs = folder_prepare(folder, err));
}

static enum exit_status run(int argc, char **argv, struct error *err)
{
    AUTO(bisection_release)
    struct bisection bisection = {.limit_ns = 60 * SECOND,
                                  .repeats = 3,
                                  .agent = {NULL, -1, -1},
                                  .runs = json_array(),
                                  .err = err};
    if (!engine_setup_adopt(&bisection.setup, err))
        cli_warn("%s; that profiler is skipped", err->message);
    if (!read_options(&bisection, argc, argv, err))
        return EXIT_USAGE;
    engine_options_warn(&bisection.setup);
    if (!prepare_logs(&bisection, err) || !agent_file_in_memory(&bisection.agent, err))
        return EXIT_FAILED;
    interrupt_watch();
    uint64_t culprits = 0;
    const char *verdict = find_verdict(&bisection, &culprits);
    if (bisection.has_stopped)
        return EXIT_FAILED;
    if (!bisection.json) {
        print_verdict(&bisection, verdict, culprits);
        return EXIT_DONE;
    }
    json_print(stdout, json_pack("{ss so sb sO}", "verdict", verdict, "culprits",
                                 guids_of(&bisection, culprits), "flaky", bisection.is_flaky,
                                 "runs", bisection.runs));
    putchar('\n');
    return EXIT_DONE;
}

const struct command bisect_command = {
    .name = "bisect",
    .purpose = "find the profiler or plug-in, or the set of them, that makes a command fail",
    .help =
        "Usage: clrlens bisect [OPTIONS] -- COMMAND...\n"
        "\n"
        "Runs COMMAND bare, with the empty engine, with each client alone, and then searches for "
        "a\n"
        "smallest failing set. A run fails if its status is not 0, or if it hangs. Clients that "
        "the\n"
        "environment names are included.\n"
        "\n" ENGINE_OPTIONS_HELP "  --timeout 60s             a run that takes longer has hung\n"
        "  --repeat 3                how many runs must succeed for a set to count as sound\n"
        "  -o DIR                    where each run's output and log are kept\n"
        "  --json                    the verdict as JSON\n",
    .run = run,
};
