/* Tests a set of triggers against a recorder's records, and against what must be polled. */
#pragma once
#include "trigger/levels.h"
#include "trigger/slow_requests.h"

struct triggers {
    struct sink sink; /* give it every record */
    struct recorder *recorder;
    struct armed_trigger *all;
    struct armed_trigger unasked_crash; /* it stands in, if none of them is for a crash */
    struct subject *subjects;
    struct levels levels;
    struct slow_requests slow_requests;
    uint64_t next_scan;
};

/* `parsed` is a growing array that must outlive the result. Deinit it after a failure too. */
bool triggers_init(struct triggers *triggers, const struct trigger *parsed, uint64_t hold_ns,
                   struct recorder *recorder, struct trigger_listener *listener, struct error *err);
void triggers_deinit(struct triggers *triggers);

/* Call it after each step of the recorder, and at least every TRIGGER_POLL_PERIOD. */
void triggers_poll(struct triggers *triggers);

#define TRIGGER_POLL_PERIOD (20 * MILLISECOND)
