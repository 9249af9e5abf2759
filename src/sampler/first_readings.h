/* What the system says of each thread when it is first met.
 *
 * With many threads, that is half of the work of a first look. So a second thread of ours then
 * reads ahead, while the caller walks the stacks. A reading may thus be some milliseconds old, and
 * its `times`, which are read first, tell whether the rest still holds. */
#pragma once
#include <stdatomic.h>

#include "os/process_meter.h"
#include "os/thread.h"

struct first_reading {
    struct thread_files files; /* the caller's to close */
    bool is_alive;             /* otherwise the rest is unknown */
    struct thread_times times;
    struct thread_status status;
    struct thread_call call; /* not blocked, if it could not be read */
    atomic_bool is_done;
};

struct first_readings {
    struct first_reading *all;
    size_t count, taken;
    atomic_size_t begun;
    atomic_bool is_listed; /* `all` and `count` are set */
    struct worker *worker;
};

/* `tids` is a growing array. `readings` must stay where it is. */
void first_readings_start(struct first_readings *readings, const struct process_meter *meter,
                          const pid_t *tids);

/* The next one, in the order of their ids. Call it until it gives NULL, which also frees them. */
struct first_reading *first_readings_take(struct first_readings *readings);

/* Readings of all threads of a process, which go on while the caller attaches to it. It must
 * outlive their files. */
struct head_start {
    struct process process;
    struct process_meter meter;
    uint64_t cpu_ns, threads; /* by the meter, before the readings */
    struct first_readings readings;
};

/* NULL where that would save no time. */
struct head_start *head_start_create(pid_t pid);

/* Also drops the readings that were not taken. */
void head_start_release(struct head_start **head_start);
