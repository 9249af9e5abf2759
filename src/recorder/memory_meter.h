/* Reads the quantities whose growth is a finding, about once a second. */
#pragma once
#include "clr/threads.h"
#include "findings/view.h"
#include "os/resident.h"

/* Zero it to start. */
struct memory_meter {
    uint64_t next_reading;
    struct resident_memory resident; /* as last divided between the heap and the rest */
    size_t others;                   /* the caller's: processes that share the budget */
};

/* Replaces `memory` if a reading is due, and the heap holds still for it. */
void memory_meter_poll(struct memory_meter *meter, struct managed_threads *threads,
                       size_t thread_count, struct view_memory *memory);
