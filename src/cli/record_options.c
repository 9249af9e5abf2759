#include "cli/record_options.h"

#include <string.h>
#include <sys/param.h>

#include "base/units.h"

#define SHORTEST_INTERVAL (100 * MICROSECOND)
#define LONGEST_INTERVAL (3600 * SECOND)

enum { INTERVAL = 256, DURATION, SAMPLES, DELAY, ALL, KEEP, NO_REPORT };

static const struct option known[] = {
    {"interval", required_argument, NULL, INTERVAL},
    {"duration", required_argument, NULL, DURATION},
    {"samples", required_argument, NULL, SAMPLES},
    {"delay", required_argument, NULL, DELAY},
    {"all", no_argument, NULL, ALL},
    {"keep", no_argument, NULL, KEEP},
    {"no-report", no_argument, NULL, NO_REPORT},
    {"output", required_argument, NULL, 'o'},
    {0},
};

static bool parse_duration(const char *name, uint64_t least, uint64_t *ns, struct error *err)
{
    if (duration_parse(optarg, ns, err) &&
        (*ns >= least ||
         error_set(err, "'%s' is too short; the least is %s", optarg, duration_format(least).text)))
        return true;
    return error_wrap(err, "%s", name);
}

static bool take_option(int option, struct record_options *options, uint64_t *duration_ns,
                        struct error *err)
{
    switch (option) {
    case OPTION_WORD:
        return option_only_word(&options->target, err);
    case INTERVAL:
        return parse_duration("--interval", SHORTEST_INTERVAL, &options->interval_ns, err);
    case DURATION:
        return parse_duration("--duration", SHORTEST_INTERVAL, duration_ns, err);
    case DELAY:
        return parse_duration("--delay", 0, &options->delay_ns, err);
    case SAMPLES:
        return count_parse(optarg, &options->slot_limit, err) || error_wrap(err, "--samples");
    case 'o':
        options->output = optarg;
        return strcmp(optarg, "-") != 0 || error_set(err, "-o needs the name of a file");
    default:
        options->all |= option == ALL;
        options->keep |= option == KEEP;
        options->no_report |= option == NO_REPORT;
        return option != OPTION_BAD;
    }
}

bool record_options_parse(int argc, char **argv, struct record_options *options, struct error *err)
{
    *options = (struct record_options){.interval_ns = 10 * MILLISECOND};
    uint64_t duration_ns = 0;
    for (int option; (option = option_next(argc, argv, known, err)) != OPTION_END;)
        if (!take_option(option, options, &duration_ns, err))
            return false;
    options->command = optind < argc ? argv + optind : NULL;

    if (!options->target && !options->command)
        return error_set(err, "say what to record: a PID, a name, or -- and a command");
    if (duration_ns && options->slot_limit)
        return error_set(err, "give --duration or --samples, not both");
    if (options->keep && !(options->target && options->command))
        return error_set(err, "--keep needs both a TARGET and a command that drives it");
    if (options->interval_ns > LONGEST_INTERVAL)
        return error_set(err, "--interval: the longest is 1h");
    if (!duration_ns && !options->command)
        duration_ns = 10 * SECOND;
    if (!options->slot_limit)
        options->slot_limit = duration_ns ? howmany(duration_ns, options->interval_ns) : UINT64_MAX;
    return true;
}
