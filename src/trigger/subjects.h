/* What triggers remember of each recorded process, as a growing array. */
#pragma once
#include "os/cpu_clock.h"
#include "recorder/recorder.h"

/* Times are of the monotonic clock. */
struct subject {
    struct process process;
    bool recorded; /* the recorder still has it */
    struct cpu_clock cpu_clock;
    uint64_t cpu_ns, cpu_read_at;
    uint64_t gc_resumed_at; /* the end of the latest pause that the runtime has told of */
    uint32_t last_finding[FINDING_KIND_COUNT]; /* of each kind, the latest id that fired */
};

/* Adds the processes that the recorder has gained, and drops those that it has lost. */
void subjects_follow(struct subject **subjects, const struct recorder *recorder);

/* NULL if there is none. */
struct subject *subjects_find(struct subject *subjects, uint32_t pid);

void subjects_release(struct subject **subjects);
