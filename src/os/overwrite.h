/* Whether a file that a process has mapped was written over in place, as `cp` does. The mapping
 * then shows the new bytes, so only the file's times can tell. */
#pragma once
#include "os/process.h"

enum overwrite {
    OVERWRITE_UNSEEN,
    OVERWRITE_WHILE_RUNNING, /* perhaps before it was mapped, perhaps after */
    OVERWRITE_WHILE_MAPPED,
};

/* For the file at `path`, which the process has mapped at `address`. */
enum overwrite overwrite_of(const struct process *process, const char *path, uint64_t address);
