/* Records a process that cannot be read from outside: with its runtime's own sampler, or with no
 * samples. Each `err` comes in saying why it cannot be read; a failure adds why the runtime cannot
 * help either. */
#pragma once
#include "capture/snapshot.h"
#include "clr/clr.h"
#include "clr/discover.h"
#include "fallback/runtime_sampler.h"
#include "recorder/usage_track.h"

struct fallback {
    struct process process;
    struct dotnet_process facts;
    struct runtime_sampler *sampler; /* NULL if the process is spared it */
    uint64_t interval_ns;
    char *explanation; /* of what the recording lacks, and why */
    bool explained;
    struct usage_track usage;
};

static inline bool fallback_applies(enum attach_failure_kind kind)
{
    return kind == ATTACH_DENIED || kind == ATTACH_UNKNOWN_RUNTIME;
}

/* `origin_ns` is as for runtime_sampler_start. NULL on failure. */
struct fallback *fallback_start(pid_t pid, uint64_t origin_ns, uint64_t interval_ns,
                                struct error *err);

/* Only makes sure that the runtime can be asked for events. NULL on failure. */
struct fallback *fallback_start_unsampled(pid_t pid, struct error *err);

/* Takes in the samples that have arrived. False once the process, or its sampling, has ended. */
bool fallback_pump(struct fallback *fallback, uint64_t origin_ns, struct tables *tables,
                   struct sink *sink);

/* Waits briefly for the samples up to `end_ns`; the next flush sends them. */
void fallback_stop(struct fallback *fallback, uint64_t end_ns);

/* Sends the process's record too. */
void fallback_flush(struct fallback *fallback, struct tables *tables, struct sink *sink);

void fallback_release(struct fallback **fallback);

/* Fills an initialised snapshot. */
bool fallback_snapshot_take(pid_t pid, struct snapshot *snapshot, struct error *err);
