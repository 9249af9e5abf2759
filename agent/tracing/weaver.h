/* Puts probes into a method's IL, through the plug-in API. */
#pragma once
#include "tracing/state_machine.h"

struct weaving {
    uint64_t id; /* for probe_enter */
    bool has_values, follows_requests;
    bool is_kickoff;                     /* it only starts an async method's state machine */
    const struct state_machine *machine; /* it is that machine's MoveNext */
    uint32_t kickoff;                    /* with `machine`: the method that starts it */
};

#define REASON_TRIMMED "trimming has removed a method that tracing needs"

/* Returns why the method is left alone, or NULL. */
const char *weave(const struct clrlens_engine *engine, const struct clrlens_method *method,
                  struct clrlens_body *body, const struct weaving *weaving);
