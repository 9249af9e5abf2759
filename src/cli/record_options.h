#pragma once
#include <stdint.h>

#include "cli/cli.h"

struct record_options {
    const char *target; /* NULL if the command is what is recorded */
    char **command;     /* NULL if there is none */
    bool all, keep, no_report;
    uint64_t interval_ns, delay_ns;
    uint64_t slot_limit; /* how many intervals to record; UINT64_MAX for no limit */
    const char *output;  /* NULL for a default name */
};

/* False on bad usage. */
bool record_options_parse(int argc, char **argv, struct record_options *options, struct error *err);
