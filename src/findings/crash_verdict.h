/* Puts an unclean end of a process into words. */
#pragma once
#include "clr/settings.h"
#include "findings/crash_site.h"
#include "findings/trend.h"
#include "findings/verdict.h"

struct death {
    pid_t pid;
    char *name;
    bool status_known;
    int status; /* as waitpid gives it */
    struct crash_site site;
    const char *obstacle; /* why no site could have been read; or NULL */

    bool oom_killed;
    uint64_t cgroup_limit; /* 0 if there is none */
    struct heap_limit heap_limit;
    struct trend resident;
};

/* Fills the texts and the threads of a zeroed verdict. */
void describe_death(const struct death *death, struct verdict *verdict);
