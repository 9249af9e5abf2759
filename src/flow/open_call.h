/* A call from its start to its end: its values, its times, and what the sink is told. */
#pragma once
#include "capture/call.h"
#include "flow/tick_clock.h"
#include "flow/values.h"

/* What the traced processes of one run share. */
struct call_run {
    struct call_sink *sink;
    struct tick_clock clock;
    bool has_values;
    uint64_t limit; /* calls beyond this many are not told */
    uint64_t begun, ended;
    struct open_call *spare;
};

void call_run_release(struct call_run *run);

enum value_part { PART_ARGS, PART_OUT, PART_RESULT, PART_EXCEPTION, PART_COUNT };

struct open_call {
    struct call call;
    const struct traced_method *method;
    struct open_call *parent; /* held; or the next spare one */
    unsigned holders;
    uint64_t callees_ns, charged_ns;    /* the latter: how much of it its parent has been charged */
    uint64_t key;                       /* of an async call that has suspended */
    uint64_t request;                   /* the key of the request that it serves, or 0 */
    uint8_t next_parameter[2];          /* for PART_ARGS and PART_OUT */
    bool has_begun, has_ended, has_run; /* the last: an async call's MoveNext has been seen */
    char *texts[STYLE_COUNT][PART_COUNT];
};

/* Held once. `call` has the fields that are known at the start. */
struct open_call *open_call_create(struct call_run *run, const struct traced_method *method,
                                   struct open_call *parent, const struct call *call);
void open_call_drop(struct call_run *run, struct open_call *open);

/* False, and to be called again, if `may_wait` and the value has a type that the catalog lacks. */
bool open_call_add_value(struct call_run *run, const struct catalog *catalog,
                         struct open_call *open, unsigned slot, const struct cursor *value,
                         bool may_wait);

/* Tells the sink of it, unless that is done: no more arguments will come. */
void open_call_begin(struct call_run *run, struct open_call *open);

/* Counts its time up to now against its parent's own. */
void open_call_charge_parent(struct open_call *open, uint64_t now_ns);

/* Does nothing the second time. */
void open_call_end(struct call_run *run, struct open_call *open, enum call_outcome outcome,
                   uint64_t now_ns);
