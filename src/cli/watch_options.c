#include "cli/watch_options.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "os/control.h"
#include "watch/saver.h"

#define SMALLEST_BUFFER (64 * KILOBYTE)
#define LARGEST_LOG (4 * MEGABYTE)

/* An incident is over once its trigger could have fired for this long, and has not. */
#define INCIDENT_QUIET (600 * SECOND)

enum { BUFFER = OPTION_OWN, ON, AFTER, COUNT, FOR, COOLDOWN, EXEC, NAME, RUNTIME_SAMPLER };

static const struct option known[] = {
    SOURCE_OPTIONS,
    {"buffer", required_argument, NULL, BUFFER},
    {"on", required_argument, NULL, ON},
    {"after", required_argument, NULL, AFTER},
    {"count", required_argument, NULL, COUNT},
    {"for", required_argument, NULL, FOR},
    {"cooldown", required_argument, NULL, COOLDOWN},
    {"exec", required_argument, NULL, EXEC},
    {"name", required_argument, NULL, NAME},
    {"runtime-sampler", no_argument, NULL, RUNTIME_SAMPLER},
    {"output", required_argument, NULL, 'o'},
    {0},
};

bool option_recorder_name(const char **name, struct error *err)
{
    size_t length = 0;
    while (isalnum((unsigned char)optarg[length]) ||
           (optarg[length] && strchr("._-", optarg[length])))
        length++;
    *name = optarg;
    return (length && length <= CONTROL_LONGEST_NAME && !optarg[length]) ||
           error_set(err,
                     "--name: '%.100s' is not 1 to %d letters, digits, '.', '_' or '-', as in "
                     "shop-2",
                     optarg, CONTROL_LONGEST_NAME);
}

bool option_folder(const char **folder, struct error *err)
{
    *folder = optarg;
    return (*optarg && strcmp(optarg, "-") != 0) || error_set(err, "-o needs the name of a folder");
}

static bool take_buffer(uint64_t *size, struct error *err)
{
    if (!size_parse(optarg, size, err))
        return error_wrap(err, "--buffer");
    return *size >= SMALLEST_BUFFER ||
           error_set(err, "--buffer: '%s' is too small; the least is %s", optarg,
                     size_format(SMALLEST_BUFFER).text);
}

static bool take_count(uint64_t *count, struct error *err)
{
    *count = 0;
    return strcmp(optarg, "0") == 0 || count_parse(optarg, count, err) ||
           error_set(err, "--count: '%s' is not a whole number, such as 3, or 0 for no limit",
                     optarg);
}

static bool take_option(int option, struct watch_options *options, struct error *err)
{
    struct trigger trigger;
    switch (option) {
    case BUFFER:
        return take_buffer(&options->buffer_size, err);
    case ON:
        if (!trigger_parse(optarg, &trigger, err))
            return false;
        arrput(options->triggers, trigger);
        return true;
    case AFTER:
        return option_duration("--after", 0, &options->after_ns, err);
    case COUNT:
        return take_count(&options->count, err);
    case FOR:
        return option_duration("--for", 0, &options->hold_ns, err);
    case COOLDOWN:
        return option_duration("--cooldown", 0, &options->cooldown_ns, err);
    case EXEC:
        options->exec = optarg;
        return true;
    case NAME:
        return option_recorder_name(&options->name, err);
    case RUNTIME_SAMPLER:
        options->source.spares_target = false;
        return true;
    case 'o':
        return option_folder(&options->folder, err);
    default:
        return source_options_take(&options->source, option, err);
    }
}

bool watch_options_parse(int argc, char **argv, bool in_background, struct watch_options *options,
                         struct error *err)
{
    *options = (struct watch_options){
        .source = source_options_default(),
        .buffer_size = 250 * MEGABYTE,
        .after_ns = 5 * SECOND,
        .hold_ns = 3 * SECOND,
        .cooldown_ns = 30 * SECOND,
        .count = in_background ? 0 : 1,
        .folder = ".",
        .name = in_background ? DEFAULT_RECORDER_NAME : NULL,
        .in_background = in_background,
    };
    options->source.spares_target = true;
    for (int option; (option = option_next(argc, argv, known, err)) != OPTION_END;)
        if (!take_option(option, options, err))
            return false;
    if (options->source.max_disk < saver_least_disk())
        return error_set(
            err, "--max-disk: %s is too small for a capture and its report; the least is %s",
            size_format(options->source.max_disk).text, size_format(saver_least_disk()).text);
    /* Last, so that `--event none` takes nothing from a trigger. */
    ARRAY_EACH (trigger, options->triggers)
        if (!trigger_add_wants(trigger, &options->source.wants, err))
            return error_wrap(err, "trigger '%s'", trigger->text);
    return source_options_finish(&options->source, argc, argv, err);
}

/* The same for a recorder that is started again: by its user, its target and its name, or its
 * triggers if it has no name. */
static char *list_name(const struct watch_options *options, const char *subject)
{
    AUTO(array_release) char *identity = NULL;
    text_append(&identity, "%u\n%s\n%s", geteuid(), subject, options->name ? options->name : "");
    if (!options->name)
        ARRAY_EACH (trigger, options->triggers)
            text_append(&identity, "\n%s", trigger->text);
    return xasprintf(".clrlens-%012" PRIx64 ".list", hash_bytes(identity, arrlenu(identity)));
}

struct retention watch_options_retention(const struct watch_options *options, const char *subject)
{
    uint64_t max_disk = options->source.max_disk;
    /* A recorder that waits for one capture is like `record`, and leaves nothing else behind. */
    bool runs_once = options->count == 1 && max_disk == DEFAULT_MAX_DISK;
    return (struct retention){
        .max_disk = max_disk,
        .log_limit = options->in_background ? MIN(max_disk / 16, LARGEST_LOG) : 0,
        .incident_gap_ns = options->cooldown_ns + options->after_ns + INCIDENT_QUIET,
        .expects_more = options->count != 1,
        .list.name = runs_once ? NULL : list_name(options, subject),
    };
}

void watch_options_deinit(struct watch_options *options)
{
    ARRAY_EACH (trigger, options->triggers)
        trigger_deinit(trigger);
    arrfree(options->triggers);
    source_options_deinit(&options->source);
}
