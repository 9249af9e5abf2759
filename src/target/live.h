/* A running process as a target. */
#pragma once
#include "os/process.h"
#include "target/target.h"

/* NULL if there is no such process. */
struct target *live_target_open(pid_t pid);

/* For a target that live_target_open gave. */
struct process *live_target_process(struct target *target);

/* Reaches a process's files, inside its root. `process` must outlive the result. */
struct process_files process_files_of(const struct process *process);
