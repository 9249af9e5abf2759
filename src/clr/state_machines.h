/* The types into which compilers turn async methods. Call within a look-up. */
#pragma once
#include "capture/tables.h"
#include "clr/modules.h"

enum { MOST_AWAITERS = 16 };

/* Offsets are among the type's fields. */
struct state_machine {
    uint32_t state; /* LAYOUT_NONE if the type is no state machine */
    bool keeps_state_while_running;
    uint32_t promise; /* of an async iterator; otherwise LAYOUT_NONE */
    uint32_t awaiters[MOST_AWAITERS], awaiter_count;
};

struct state_machine state_machine_read(struct modules *modules, uint64_t method_table);

/* Its method, with the line of the await at which it has this state. False if it has no name. */
bool state_machine_frame(struct modules *modules, uint64_t method_table, int32_t state,
                         struct tables *tables, struct frame *frame);
