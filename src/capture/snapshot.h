/* All threads of one process at one moment. */
#pragma once
#include "capture/awaits.h"
#include "capture/record.h"
#include "capture/tables.h"

struct snapshot_thread {
    uint32_t tid;
    uint32_t name; /* string */
    uint32_t state, wait, stack;
};

/* All arrays are growing arrays. */
struct snapshot {
    struct tables tables;
    struct process_info process;
    bool is_of_dump;
    struct snapshot_thread *threads; /* by tid */
    struct finding *findings;        /* the gravest first */
    struct awaits awaits;
    uint32_t *notes; /* strings: what a reader should know */
};

void snapshot_init(struct snapshot *snapshot);
void snapshot_deinit(struct snapshot *snapshot);
void snapshot_sort_threads(struct snapshot *snapshot);

/* NULL if there is none. */
const struct snapshot_thread *snapshot_thread(const struct snapshot *snapshot, uint32_t tid);

/* Adds the findings and notes that it is sent to a snapshot. */
struct snapshot_keeper {
    struct sink sink;
    struct snapshot *snapshot;
};

struct snapshot_keeper snapshot_keeper_of(struct snapshot *snapshot);
