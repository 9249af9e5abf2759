#pragma once
#include "cli/source_options.h"

struct flow_options {
    struct source_options source;
    const char *filter, *output; /* NULL if not given */
    uint64_t duration_ns, limit; /* UINT64_MAX if not given */
    bool summary, json, no_values, recursive;
    uint32_t budget; /* as in flow_request */
    uint64_t max_code;
};

/* Needs flow_options_deinit whatever the result. */
bool flow_options_parse(int argc, char **argv, struct flow_options *options, struct error *err);
void flow_options_deinit(struct flow_options *options);
