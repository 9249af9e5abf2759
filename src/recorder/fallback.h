/* Stands the runtime's own sampler in for a process that cannot be read from outside. Each `err`
 * comes in saying why that is; a failure adds why the runtime cannot help either. */
#pragma once
#include "capture/snapshot.h"
#include "events/runtime_sampler.h"
#include "runtime/clr.h"
#include "runtime/discover.h"

struct fallback {
    struct process process;
    struct dotnet_process facts;
    struct runtime_sampler *sampler;
    char *explanation; /* a note, until it has been sent */
};

static inline bool fallback_applies(enum attach_failure_kind kind)
{
    return kind == ATTACH_DENIED || kind == ATTACH_UNKNOWN_RUNTIME;
}

/* `origin_ns` is as for runtime_sampler_start. NULL on failure. */
struct fallback *fallback_start(pid_t pid, uint64_t origin_ns, uint64_t interval_ns,
                                struct error *err);

/* Sends the process's record too. */
void fallback_flush(struct fallback *fallback, struct tables *tables, struct sink *sink);

void fallback_release(struct fallback **fallback);

/* Fills an initialised snapshot. */
bool fallback_glance(pid_t pid, struct snapshot *snapshot, struct error *err);
