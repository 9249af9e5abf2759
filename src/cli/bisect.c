#include "troubleshoot/bisect.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/engine_options.h"
#include "export/json.h"

static const struct {
    const char *name, *meaning;
} VERDICTS[] = {
    [FAILS_BARE] = {"application", "it fails with no profiler at all."},
    [FAILS_WITH_ENGINE] = {"engine", "it fails with clrlens's engine alone, and not without it."},
    [FAILS_WITH_CLIENT] = {"client", "alone"},
    [FAILS_WITH_SET] = {"conflict", "together, and with none of them alone"},
    [NEVER_FAILS] = {"no-failure", "every run succeeded. A rare failure needs a higher --repeat."},
};

static void print_text(const struct bisection *bisection)
{
    const char *verdict = VERDICTS[bisection->verdict].name;
    const char *meaning = VERDICTS[bisection->verdict].meaning;
    if (bisection->verdict == FAILS_WITH_CLIENT && __builtin_popcountll(bisection->culprits) > 1)
        meaning = "each alone";
    AUTO(array_release) char *names = bisection_names(bisection, bisection->culprits);
    if (bisection->culprits)
        text_print(stdout,
                   "%s: it fails with %s %s. 'clrlens disable {CLSID}' keeps one from loading.\n",
                   verdict, names, meaning);
    else
        printf("%s: %s\n", verdict, meaning);
    if (bisection->is_flaky)
        puts("The failure does not come every time, so the verdict may be wrong; a higher --repeat "
             "makes it surer.");
    text_print(stdout, "Logs: %s\n", bisection->logs);
}

static void print_json(const struct bisection *bisection)
{
    json_print(stdout, json_pack("{ss so sb sO}", "verdict", VERDICTS[bisection->verdict].name,
                                 "culprits", bisection_guids(bisection, bisection->culprits),
                                 "flaky", bisection->is_flaky, "runs", bisection->runs));
    putchar('\n');
}

struct bisect_request {
    struct bisection bisection;
    const char *folder;
    bool json;
};

static void request_release(struct bisect_request *request)
{
    bisection_release(&request->bisection);
}

#define FIELD(name) offsetof(struct bisect_request, name)

static const struct option_spec options[] = {
    ENGINE_OPTIONS(FIELD(bisection.setup)),
    {"timeout", "60s", FIELD(bisection.limit_ns), parse_time_limit,
     .help = "a run that takes longer has hung"},
    {"repeat", "3", FIELD(bisection.repeats), parse_count,
     .help = "how many runs must succeed for a set to count as sound"},
    {"output", "DIR", FIELD(folder), .help = "where each run's output and log are kept",
     .letter = 'o'},
    {"json", NULL, FIELD(json), .help = "the verdict as JSON"},
    {0},
};

static enum exit_status run(int argc, char **argv, struct error *err)
{
    AUTO(request_release)
    struct bisect_request request = {.bisection = {.limit_ns = 60 * SECOND, .repeats = 3}};
    struct bisection *bisection = &request.bisection;
    if (!engine_setup_adopt(&bisection->setup, err))
        warn_user("%s; that profiler is skipped", err->message);
    if (!options_parse(options, argc, argv, &request, &bisection->command, err) ||
        !bisection_list_suspects(bisection, err))
        return EXIT_USAGE;
    if (!bisection->command)
        return usage_error(err, "say what to run: -- and a command that fails");
    engine_options_warn(&bisection->setup);
    if (!bisection_run(bisection, request.folder, err))
        return EXIT_FAILED;
    if (request.json)
        print_json(bisection);
    else
        print_text(bisection);
    return EXIT_DONE;
}

const struct command bisect_command = {
    .name = "bisect",
    .purpose = "find the profiler or plug-in, or the set of them, that makes a command fail",
    .usage = "Usage: clrlens bisect [OPTIONS] -- COMMAND...\n"
             "\n"
             "Runs COMMAND bare, with the empty engine, with each client alone, and then searches "
             "for a\n"
             "smallest failing set. A run fails if its status is not 0, or if it hangs. Clients "
             "that the\n"
             "environment names are included.\n",
    .options = options,
    .run = run,
};
