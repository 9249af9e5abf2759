/* The runs of `--exec`. They go on beside the recording, and learn all from their environment. */
#pragma once
#include <stdint.h>

#include "os/child.h"

struct hook {
    struct child child;
    char *capture, *report;
};

/* Zero it, then set `command`, which may stay NULL. */
struct hooks {
    const char *command;
    struct hook *running;
};

struct hook_facts {
    const char *capture, *report, *trigger;
    uint32_t pid;
};

bool hooks_run(struct hooks *hooks, const struct hook_facts *facts, struct error *err);

/* Collects runs that have ended, without waiting. False, at once, for each that has failed. */
bool hooks_collect(struct hooks *hooks, struct error *err);

/* The paths that were given to runs that have not ended, as a growing array of heap texts. */
char **hooks_files_in_use(const struct hooks *hooks);

/* Leaves them running. */
void hooks_deinit(struct hooks *hooks);
