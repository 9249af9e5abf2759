#pragma once
#include "image/origins.h"
#include "os/process.h"

/* Reaches another process's files, inside its root. `process` must outlive the result. */
struct process_files process_files_of(const struct process *process);
