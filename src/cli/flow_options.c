#include "cli/flow_options.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "wire/wire.h"

#define DEFAULT_MAX_CODE (64 * MEGABYTE)
enum { DEFAULT_BUDGET = WHOLE_BUDGET / 10 };

enum {
    OPTION_FILTER = OPTION_OWN,
    OPTION_DURATION,
    OPTION_LIMIT,
    OPTION_SUMMARY,
    OPTION_JSON,
    OPTION_NO_VALUES,
    OPTION_BUDGET,
    OPTION_MAX_CODE,
    OPTION_RECURSIVE
};

static bool parse_budget(const char *text, uint32_t *budget, struct error *err)
{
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

static bool take(struct flow_options *options, int option, struct error *err)
{
    switch (option) {
    case OPTION_FILTER:
        if (options->filter)
            return error_set(err, "--filter is given twice; join the two with && or ||");
        options->filter = optarg;
        return true;
    case OPTION_DURATION:
        return option_duration("--duration", MILLISECOND, &options->duration_ns, err);
    case OPTION_LIMIT:
        return count_parse(optarg, &options->limit, err) || error_wrap(err, "--limit");
    case OPTION_BUDGET:
        return parse_budget(optarg, &options->budget, err);
    case OPTION_MAX_CODE:
        options->max_code = UINT64_MAX;
        return strcasecmp(optarg, "none") == 0 || size_parse(optarg, &options->max_code, err) ||
               error_wrap(err, "--max-code");
    case 'o':
        options->output = optarg;
        return strcmp(optarg, "-") != 0 ||
               error_set(err, "-o needs a file; --json writes to the standard output");
    default:
        options->summary |= option == OPTION_SUMMARY;
        options->json |= option == OPTION_JSON;
        options->no_values |= option == OPTION_NO_VALUES;
        options->recursive |= option == OPTION_RECURSIVE;
        return source_options_take(&options->source, option, err);
    }
}

bool flow_options_parse(int argc, char **argv, struct flow_options *options, struct error *err)
{
    static const struct option known[] = {
        {"all", no_argument, NULL, OPTION_ALL},
        {"keep", no_argument, NULL, OPTION_KEEP},
        {"filter", required_argument, NULL, OPTION_FILTER},
        {"duration", required_argument, NULL, OPTION_DURATION},
        {"limit", required_argument, NULL, OPTION_LIMIT},
        {"summary", no_argument, NULL, OPTION_SUMMARY},
        {"json", no_argument, NULL, OPTION_JSON},
        {"no-values", no_argument, NULL, OPTION_NO_VALUES},
        {"recursive", no_argument, NULL, OPTION_RECURSIVE},
        {"budget", required_argument, NULL, OPTION_BUDGET},
        {"max-code", required_argument, NULL, OPTION_MAX_CODE},
        {"max-disk", required_argument, NULL, OPTION_MAX_DISK},
        {"output", required_argument, NULL, 'o'},
        {0},
    };
    *options = (struct flow_options){source_options_default(), .duration_ns = UINT64_MAX,
                                     .limit = UINT64_MAX, .budget = DEFAULT_BUDGET,
                                     .max_code = DEFAULT_MAX_CODE};
    for (int option; (option = option_next(argc, argv, known, err)) != OPTION_END;)
        if (!take(options, option, err))
            return false;
    AUTO(filter_release)
    struct filter *filter = options->filter ? filter_parse(options->filter, err) : NULL;
    return (filter || !options->filter) && source_options_finish(&options->source, argc, argv, err);
}

void flow_options_deinit(struct flow_options *options)
{
    source_options_deinit(&options->source);
}
