/* Runs a command to its end or to a time limit, apart from our terminal. */
#pragma once
#include <stdint.h>

#include "base/error.h"

struct timed_command {
    char *const *command;
    char **settings; /* a growing array of NAME=VALUE, added to our environment */
    const char *log; /* takes its standard output and error */
    uint64_t limit_ns;
};

/* Sets `failure` to a heap text such as "exited with status 3", or to NULL if it succeeded.
 * Whatever it has started in its process group ends with it. False if it cannot be run, or on
 * Ctrl-C. */
bool timed_run(const struct timed_command *run, char **failure, struct error *err);
