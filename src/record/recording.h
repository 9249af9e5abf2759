/* Records into a file, a chunk each second, until a limit is reached or the processes have gone. */
#pragma once
#include "recorder/supervisor.h"
#include "trigger/trigger.h"

struct record_options {
    struct supervisor_options supervisor;
    uint64_t slot_limit; /* how many intervals to record; UINT64_MAX for no limit */
    uint64_t max_disk;
    struct trigger *start_triggers, *stop_triggers; /* growing arrays */
    uint64_t hold_ns;
};

/* Shows its progress if the standard error is a terminal. After a failure, the chunks that were
 * written are kept. */
bool recording_run(const struct record_options *options, const char *path, struct error *err);
