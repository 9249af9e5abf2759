#include "cli/source_options.h"

#include <strings.h>

#include "base/units.h"

#define LONGEST_INTERVAL (3600 * SECOND)

struct source_options source_options_default(void)
{
    return (struct source_options){.interval_ns = 10 * MILLISECOND,
                                   .max_disk = DEFAULT_MAX_DISK,
                                   .wants = event_wants_default()};
}

void source_options_deinit(struct source_options *options)
{
    event_wants_deinit(&options->wants);
}

bool option_duration(const char *name, uint64_t least, uint64_t *ns, struct error *err)
{
    if (duration_parse(optarg, ns, err) &&
        (*ns >= least ||
         error_set(err, "'%s' is too short; the least is %s", optarg, duration_format(least).text)))
        return true;
    return error_wrap(err, "%s", name);
}

bool option_max_disk(uint64_t *bytes, struct error *err)
{
    *bytes = NO_DISK_LIMIT;
    if (strcasecmp(optarg, "none") != 0 && !size_parse(optarg, bytes, err))
        return error_wrap(err, "--max-disk");
    return *bytes >= KILOBYTE ||
           error_set(err, "--max-disk: '%s' is too small; give 1KB or more, or none for no limit",
                     optarg);
}

bool source_options_take(struct source_options *options, int option, struct error *err)
{
    switch (option) {
    case OPTION_WORD:
        return option_only_word(&options->target, err);
    case OPTION_INTERVAL:
        return option_duration("--interval", SHORTEST_INTERVAL, &options->interval_ns, err);
    case OPTION_MAX_DISK:
        return option_max_disk(&options->max_disk, err);
    case OPTION_EVENT:
        options->events_chosen = true;
        return event_wants_add(&options->wants, optarg, err) || error_wrap(err, "--event");
    default:
        options->all |= option == OPTION_ALL;
        options->keep |= option == OPTION_KEEP;
        return option != OPTION_BAD;
    }
}

bool source_options_finish(struct source_options *options, int argc, char **argv, struct error *err)
{
    options->command = optind < argc ? argv + optind : NULL;
    if (!options->target && !options->command)
        return error_set(err, "say what to record: a PID, a name, or -- and a command");
    if (options->keep && !(options->target && options->command))
        return error_set(err, "--keep needs both a TARGET and a command that drives it");
    if (options->interval_ns > LONGEST_INTERVAL)
        return error_set(err, "--interval: the longest is 1h");
    return true;
}
