#include "cli/record_options.h"

#include <string.h>
#include <sys/param.h>

#include "base/units.h"

enum { DURATION = OPTION_OWN, SAMPLES, DELAY, NO_REPORT };

static const struct option known[] = {
    SOURCE_OPTIONS,
    {"duration", required_argument, NULL, DURATION},
    {"samples", required_argument, NULL, SAMPLES},
    {"delay", required_argument, NULL, DELAY},
    {"no-report", no_argument, NULL, NO_REPORT},
    {"output", required_argument, NULL, 'o'},
    {0},
};

static bool take_option(int option, struct record_options *options, uint64_t *duration_ns,
                        struct error *err)
{
    switch (option) {
    case DURATION:
        return option_duration("--duration", SHORTEST_INTERVAL, duration_ns, err);
    case DELAY:
        return option_duration("--delay", 0, &options->source.delay_ns, err);
    case SAMPLES:
        return count_parse(optarg, &options->slot_limit, err) || error_wrap(err, "--samples");
    case NO_REPORT:
        options->no_report = true;
        return true;
    case 'o':
        options->output = optarg;
        return strcmp(optarg, "-") != 0 || error_set(err, "-o needs the name of a file");
    default:
        return source_options_take(&options->source, option, err);
    }
}

bool record_options_parse(int argc, char **argv, struct record_options *options, struct error *err)
{
    *options = (struct record_options){.source = source_options_default()};
    uint64_t duration_ns = 0;
    for (int option; (option = option_next(argc, argv, known, err)) != OPTION_END;)
        if (!take_option(option, options, &duration_ns, err))
            return false;
    if (!source_options_finish(&options->source, argc, argv, err))
        return false;
    if (duration_ns && options->slot_limit)
        return error_set(err, "give --duration or --samples, not both");
    if (!duration_ns && !options->source.command)
        duration_ns = 10 * SECOND;
    if (!options->slot_limit)
        options->slot_limit =
            duration_ns ? howmany(duration_ns, options->source.interval_ns) : UINT64_MAX;
    return true;
}

void record_options_deinit(struct record_options *options)
{
    source_options_deinit(&options->source);
}
