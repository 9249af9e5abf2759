/* Says what a chain's innermost method waits for. */
#pragma once
#include "awaits/roles.h"
#include "capture/awaits.h"

struct awaited {
    enum awaited_kind kind;
    uint32_t type, detail; /* strings, as in struct await_group */
};

/* For a pending task, or another object that an awaiter holds; 0 stands for an unknown one. */
struct awaited awaited_describe(struct object_reader *reader, uint64_t object);

/* In general words. Not for AWAITED_POOL. */
struct awaited awaited_of_kind(struct tables *tables, enum awaited_kind kind);
