/* What the probes of one method are to record. */
#pragma once
#include "tracing/state_machine.h"

struct weaving {
    uint64_t id; /* for probe_enter */
    bool has_values, follows_requests;
    bool is_kickoff;                     /* it only starts an async method's state machine */
    const struct state_machine *machine; /* it is that machine's MoveNext */
    uint32_t kickoff;                    /* with `machine`: the method that starts it */
};
