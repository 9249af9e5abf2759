/* The memory that tracer.c, in clrlens, shares with tracer_child.c. */
#pragma once
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "os/thread.h"
#include "os/trace_result.h"

enum { SLOT_COUNT = 64, LARGEST_COPY = 256 << 10 };

/* The parent owns a slot that is free or done; the child owns it in between. */
enum slot_state { SLOT_FREE, SLOT_REQUESTED, SLOT_SOUGHT, SLOT_ATTACHED, SLOT_DONE };

/* The child's descriptors. */
struct slot_files {
    bool are_open;
    struct process process;
    struct thread_files thread;
};

struct slot {
    atomic_int state;
    uint64_t stack_top;
    bool is_search;
    _Atomic uint64_t period_ns; /* of the search; the parent may change it at any time */
    uint64_t stamp;             /* by preemption_stamp, when a search has found the thread */
    uint64_t cpu_ns;            /* its CPU time at the moment that the search chose, at the least */
    struct slot_files open;
    uint64_t slices; /* how often the thread had been given a CPU when it was interrupted */
    uint64_t interrupted_at;
    struct trace_result result;
};

struct stop_table {
    int work, results; /* eventfds that wake the child and the parent */
    struct slot slots[SLOT_COUNT];
    uint8_t stacks[SLOT_COUNT][LARGEST_COPY];
};

#define EACH_SLOT(slot, table)                                                                     \
    for (struct slot *slot = (table)->slots; slot < (table)->slots + SLOT_COUNT; slot++)

static inline void slot_finish(const struct stop_table *table, struct slot *slot, int error)
{
    slot->result.error = error;
    slot->state = SLOT_DONE;
    eventfd_write(table->results, 1);
}
