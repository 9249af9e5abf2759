/* A set of triggers of which only the first hit counts, as for --start-on and --stop-on. */
#pragma once
#include "trigger/triggers.h"

/* It must not move once it is initialised. */
struct latch {
    struct trigger_listener listener;
    struct triggers triggers;
    struct trigger_hit hit; /* its trigger is NULL until one has fired */
    bool ignores_hits;      /* the caller's */
};

/* As triggers_init. A latch with no triggers never fires. */
bool latch_init(struct latch *latch, const struct trigger *parsed, uint64_t hold_ns,
                struct recorder *recorder, struct error *err);

/* Keeps the hit, and may be called again. */
void latch_deinit(struct latch *latch);

static inline bool latch_has_fired(const struct latch *latch)
{
    return latch->hit.trigger != NULL;
}

/* Give it every record, and poll it as triggers_poll asks. */
void latch_take(struct latch *latch, const struct record *record);
void latch_poll(struct latch *latch);

/* A growing text, such as "'crash' or 'cpu>80%'". */
char *latch_describe(const struct latch *latch);
