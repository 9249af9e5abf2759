/* ASP.NET Core calls handlers and actions from code that it generates, and the JIT compiler inlines
 * small ones there. The runtime cannot compile generated code again. So each delegate of such code
 * is replaced, on its first use in a run, with one for a new compilation of the same IL. */
#pragma once
#include "tracing/emitter.h"

/* Appends the methods that use such delegates to a growing array. */
void endpoints_find_users(const struct clrlens_module *module, struct clrlens_method_id **users);

/* Has one of those methods begin by replacing its delegates. */
void endpoints_weave(struct emitter *code, const struct clrlens_method *method);

/* Before each run. */
void endpoints_forget(void);
