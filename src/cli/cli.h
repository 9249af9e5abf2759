/* What the commands share. */
#pragma once
#include "cli/options.h"
#include "util/warn.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

/* `clrlens NAME --help` prints `usage`, `options` and `notes`. */
struct command {
    const char *name;
    const char *purpose; /* one line of `clrlens --help` */
    const char *usage;
    const struct option_spec *options;
    const char *notes; /* or NULL */
    /* argv[0] is the command's name. Sets `err` unless it returns EXIT_DONE. */
    enum exit_status (*run)(int argc, char **argv, struct error *err);
};

enum exit_status usage_error(struct error *err, const char *format, ...) PRINTF(2, 3);
