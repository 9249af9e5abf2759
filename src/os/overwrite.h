/* Whether a file that a process has mapped was written over in place, as `cp` does.
 *
 * This is a judgement from the file's times, because at first sight nothing else can tell. A build
 * id or an MVID needs an older copy to be compared with, and the mapping and the file are the same
 * pages, so both show the new one. The runtime publishes no copy of the MVID that it loaded. A file
 * that is patched in place even keeps its MVID. Where there is something to compare, clr/modules.c
 * does so too: with the MVID that it saw earlier, and with the runtime's pointer to the name. */
#pragma once
#include "os/process.h"

enum overwrite {
    OVERWRITE_UNSEEN,
    OVERWRITE_WHILE_RUNNING, /* perhaps before it was mapped, perhaps after */
    OVERWRITE_WHILE_MAPPED,
};

/* For the file at `path`, which the process has mapped at `address`. */
enum overwrite overwrite_of(const struct process *process, const char *path, uint64_t address);
