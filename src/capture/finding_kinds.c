#include "capture/finding_kinds.h"

#include <string.h>
#include <strings.h>

#include "capture/record.h"

// clang-format off
static const struct finding_traits kinds[FINDING_KIND_COUNT] = {
    [FINDING_CRASH] = {.name = FINDING_KIND_CRASH},
    [FINDING_DEADLOCK] = {"deadlock", "locks", .is_hang = true, .needs_runtime = true},
    [FINDING_GC_STALL] = {"gc-stall", "GC stalls", .is_hang = true, .needs_runtime = true},
    [FINDING_POOL_STARVATION] =
        {"pool-starvation", "the thread pool", .is_hang = true, .needs_runtime = true},
    [FINDING_LOCK_CONTENTION] = {"lock-contention", "locks", .is_hang = true, .needs_runtime = true},
    [FINDING_GC_HEAVY] = {"gc-heavy", "GC time", .needs_runtime = true, .needs_time = true},
    [FINDING_BUSY_THREAD] = {"busy-thread", "busy threads", .needs_time = true},
};
// clang-format on

const struct finding_traits *finding_traits(enum finding_kind kind)
{
    return &kinds[kind];
}

enum finding_kind finding_kind_named(const char *name, size_t length)
{
    enum finding_kind kind = 0;
    while (kind < FINDING_KIND_COUNT &&
           (strlen(kinds[kind].name) != length || strncasecmp(name, kinds[kind].name, length) != 0))
        kind++;
    return kind;
}
