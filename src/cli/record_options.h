#pragma once
#include "cli/source_options.h"

struct record_options {
    struct source_options source;
    bool no_report;
    uint64_t slot_limit; /* how many intervals to record; UINT64_MAX for no limit */
    const char *output;  /* NULL for a default name */
};

/* False on bad usage; deinit it either way. */
bool record_options_parse(int argc, char **argv, struct record_options *options, struct error *err);
void record_options_deinit(struct record_options *options);
