/* The framework's methods that a run edits in order to trace others. Not for several threads at
 * once. */
#pragma once
#include "tracing/emitter.h"

/* Edits a method from its start. */
typedef void hook(struct emitter *code, const struct clrlens_method *method);

/* Zero it but for the first two. */
struct hooks {
    bool renews_endpoints, follows_requests;
    struct hooked *methods; /* a hash map */
};

void hooks_release(struct hooks *hooks);

/* Appends those of the module's methods that are new to a growing array. */
void hooks_add_module(struct hooks *hooks, const struct clrlens_module *module,
                      struct clrlens_method_id **chosen);

/* NULL if the method has none. */
hook *hooks_find(struct hooks *hooks, const struct clrlens_method *method);
