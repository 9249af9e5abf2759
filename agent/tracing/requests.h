/* Tells the calls that serve the chosen HTTP requests from all others. As ASP.NET Core begins such
 * a request, an AsyncLocal gets a mark. The execution context carries that across threads and
 * awaits, and each traced method looks for it. */
#pragma once
#include "tracing/emitter.h"

/* The tokens of the methods in which the host begins and ends each request; 0 in other modules. */
struct request_bounds {
    uint32_t begin, end;
};

struct request_bounds requests_find_bounds(const struct clrlens_module *module);

/* Their edits. */
void requests_weave_begin(struct emitter *code, const struct clrlens_method *method);
void requests_weave_end(struct emitter *code, const struct clrlens_method *method);

/* Passes the `method` on the stack through probe_admit. */
void requests_emit_admission(struct emitter *code);

/* Before a run that follows requests: describes the call that stands for one. */
void requests_start(bool has_values);

/* Why such a run must not trace this method, or NULL. */
const char *requests_hazard_of(const struct clrlens_method *method);
