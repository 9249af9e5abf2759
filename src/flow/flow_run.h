/* One run of `flow`: feeds the calls of the selected processes to the views that were asked for. */
#pragma once
#include "clr/selection.h"

struct flow_options {
    struct selection selection;
    const char *filter, *request, *output; /* NULL if not given */
    uint64_t duration_ns, limit;           /* UINT64_MAX if not given */
    bool summary, json, no_values, recursive;
    uint32_t budget; /* as in flow_request */
    uint64_t max_code, max_disk;
};

bool flow_run(const struct flow_options *options, struct error *err);
