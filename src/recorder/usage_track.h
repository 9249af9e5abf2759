/* The counters of a process's CPU use and resident memory, which need no right to read it. */
#pragma once
#include "capture/record.h"
#include "capture/tables.h"
#include "os/cpu_clock.h"
#include "os/process.h"

struct usage_track {
    struct cpu_clock cpu_clock;
    uint64_t counted_at, cpu_counted; /* as of the last record */
};

struct usage_track usage_track_start(pid_t pid);

/* Sends both counters, if they are due. `time_ns` is the capture's time. */
void usage_track_poll(struct usage_track *track, const struct process *process, uint64_t time_ns,
                      struct tables *tables, struct sink *sink);
