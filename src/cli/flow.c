#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/source_options.h"
#include "filter/filter.h"
#include "flow/flow_run.h"
#include "flow/trace.h"
#include "os/disk.h"
#include "util/pattern.h"
#include "wire/wire.h"

#define DEFAULT_MAX_CODE (64 * MEGABYTE)
enum { DEFAULT_BUDGET = WHOLE_BUDGET / 10 };

static bool parse_budget(const struct argument *argument, struct error *err)
{
    const char *text = argument->text;
    uint32_t *budget = argument->field;
    *budget = 0;
    if (strcasecmp(text, "none") == 0)
        return true;
    char *end;
    double percent = strtod(text, &end);
    if (end != text + strspn(text, "0123456789.") || strcmp(end, "%") != 0 || percent < 0.1 ||
        percent > 100)
        return error_set(err, "--budget: '%s' is not a share from 0.1%% to 100%%, or none", text);
    *budget = (uint32_t)(percent * WHOLE_BUDGET / 100 + 0.5);
    return true;
}

static bool parse_filter(const struct argument *argument, struct error *err)
{
    const char **filter = argument->field;
    if (*filter)
        return error_set(err, "--filter is given twice; join the two with && or ||");
    *filter = argument->text;
    return true;
}

static bool parse_request(const struct argument *argument, struct error *err)
{
    const char **regex = argument->field;
    if (*regex)
        return error_set(err, "--request is given twice; join the two with |");
    *regex = argument->text;
    struct pattern *pattern = pattern_compile(*regex, err);
    char spelling[LONGEST_REQUEST_PATTERN + 1];
    bool is_sound = pattern && trace_spell_requests(*regex, spelling, err);
    pattern_destroy(pattern);
    return is_sound || error_wrap(err, "--request");
}

static bool parse_max_code(const struct argument *argument, struct error *err)
{
    uint64_t *bytes = argument->field;
    *bytes = UINT64_MAX;
    return strcasecmp(argument->text, "none") == 0 || size_parse(argument->text, bytes, err) ||
           error_wrap(err, "--max-code");
}

static bool parse_output(const struct argument *argument, struct error *err)
{
    *(const char **)argument->field = argument->text;
    return strcmp(argument->text, "-") != 0 ||
           error_set(err, "-o needs a file; --json writes to the standard output");
}

#define FIELD(name) offsetof(struct flow_options, name)

static const struct option_spec table[] = {
    {"filter", "EXPR", FIELD(filter), parse_filter,
     .help = "the methods to trace; by default, the application's own projects\n"
             "'Module == Shop.dll && !(Function == get_* || Class == Logger)'"},
    {"request", "REGEX", FIELD(request), parse_request,
     .help = "trace only what serves the HTTP requests whose METHOD /path matches,\n"
             "across threads and awaits: 'POST /checkout'"},
    {"duration", "D", FIELD(duration_ns), parse_time_limit,
     .help = "end after this long, such as 10s", .letter = 'd'},
    {"limit", "CALLS", FIELD(limit), parse_count, .help = "end after this many calls"},
    {"summary", NULL, FIELD(summary),
     .help = "no tree, but calls, total and self time by method at the end"},
    {"no-values", NULL, FIELD(no_values),
     .help = "leave arguments and results out, which is faster"},
    {"budget", "10%", FIELD(budget), parse_budget,
     .help = "the share of the process's CPU time that tracing may take; past it,\n"
             "the most called methods are let go. none for no limit"},
    {"max-code", "64MB", FIELD(max_code), parse_max_code,
     .help = "the most compiled code that all runs may leave in the process"},
    {"recursive", NULL, FIELD(recursive),
     .help = "trace methods that call themselves too, whose stacks then grow"},
    {"json", NULL, FIELD(json), .help = "one JSON object a line"},
    {"output", "FILE.lens", FIELD(output), parse_output,
     .help = "no tree, but a capture for 'report' and 'export'", .letter = 'o'},
    {"max-disk", "2GB", FIELD(max_disk), parse_max_disk,
     .help = "end before the capture grows past this; none for no limit"},
    SELECTION_OPTIONS(FIELD(selection)),
    {0},
};

/* A filter's error has further lines, which show the place. They are printed here. */
static bool check_filter(const char *text, struct error *err)
{
    AUTO(filter_release) struct filter *filter = filter_parse(text, err);
    if (filter)
        return true;
    char *rest = err->message;
    strsep(&rest, "\n");
    while (rest)
        text_print(stderr, "%s\n", strsep(&rest, "\n"));
    return false;
}

static enum exit_status run(int argc, char **argv, struct error *err)
{
    struct flow_options options = {.duration_ns = UINT64_MAX,
                                   .limit = UINT64_MAX,
                                   .budget = DEFAULT_BUDGET,
                                   .max_code = DEFAULT_MAX_CODE,
                                   .max_disk = DEFAULT_MAX_DISK};
    if (!options_parse(table, argc, argv, &options, &options.selection.command, err) ||
        (options.filter && !check_filter(options.filter, err)) ||
        !selection_check(&options.selection, err))
        return EXIT_USAGE;
    return flow_run(&options, err) ? EXIT_DONE : EXIT_FAILED;
}

const struct command flow_command = {
    .name = "flow",
    .purpose = "show calls as they happen, with arguments and results",
    .usage = "Usage: clrlens flow TARGET [--all] [OPTIONS]\n"
             "       clrlens flow [OPTIONS] -- COMMAND...\n"
             "       clrlens flow TARGET [--all] [--keep] [OPTIONS] -- COMMAND...\n"
             "\n"
             "Shows the calls of TARGET, a PID or a name; or launches COMMAND and shows those of "
             "it and\n"
             "its .NET children. With both, COMMAND only drives TARGET, and tracing ends with it.\n"
             "This loads an agent that can never be unloaded. When flow ends, or is killed, every "
             "method\n"
             "goes back to its own code.\n",
    .options = table,
    .notes = "Keys, without COMMAND: space pauses and resumes, c clears, q ends.\n",
    .run = run,
};
