/* Words a hold as a path, and reads it again from the process. */
#pragma once
#include "capture/tables.h"
#include "memory/holds.h"

struct hold_reader {
    struct graph *graph;
    const struct heap_hold *holds;
    struct names *names;
    struct tables *tables;
    struct step_type *types; /* a hash map */
    uint8_t *checks;         /* by hold */
};

void hold_reader_deinit(struct hold_reader *reader);

/* A stack, as `struct heap_path` has it. `name` is the string of the held type. */
uint32_t hold_steps(struct hold_reader *reader, uint32_t hold, uint32_t name);

/* Whether the path is still there. */
bool hold_is_confirmed(struct hold_reader *reader, uint32_t hold);

/* Equal for the same hold in two looks at one process. `keys` is by hold, and is filled in order.
 */
uint64_t hold_key(const struct graph *graph, const struct heap_hold *hold, const uint64_t *keys);
