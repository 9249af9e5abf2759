#include "top/top.h"

#include "cli/cli.h"
#include "clr/selection.h"

struct top_request {
    const char *target;
};

#define FIELD(name) offsetof(struct top_request, name)

static const struct option_spec options[] = {
    {OPERAND, "TARGET", FIELD(target), .parse = parse_only_operand},
    {0},
};

static enum exit_status run(int argc, char **argv, struct error *err)
{
    struct top_request request = {0};
    char **rest;
    if (!options_parse(options, argc, argv, &request, &rest, err))
        return EXIT_USAGE;
    if (!request.target || rest)
        return usage_error(err, TARGET_MISSING);
    return top_run(request.target, err) ? EXIT_DONE : EXIT_FAILED;
}

const struct command top_command = {
    .name = "top",
    .purpose = "watch threads, hot methods and findings live",
    .usage =
        "Usage: clrlens top TARGET\n"
        "\n"
        "Shows the threads, hot methods and findings of TARGET, a PID or a name, over the last\n"
        "three seconds. 100% is one core; '>' marks the application's own methods.\n",
    .options = options,
    .notes = "  Up Down PgUp PgDn Home End   select a thread, or scroll\n"
             "  Enter, Esc    open the thread: its methods and its stack; go back\n"
             "  m, f          all hot methods; the findings with their evidence, and notes\n"
             "  s             sort by the next column\n"
             "  p, Space      pause the view, and leave the target alone meanwhile\n"
             "  q, Ctrl-C     quit\n",
    .run = run,
};
