/* How much of a process is in RAM, and where. */
#pragma once
#include "os/process.h"

struct resident_memory {
    uint64_t all;
    uint64_t anonymous; /* what no file backs */
    uint64_t within;    /* the part of that which lies in the given ranges */
};

/* `ranges` is a growing array, and they do not overlap. It never holds the process up. */
struct resident_memory resident_memory_of(const struct process *process,
                                          const struct address_range *ranges);
