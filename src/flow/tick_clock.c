#include "flow/tick_clock.h"

#include "os/clock.h"

struct reading {
    uint64_t ticks, ns;
};

/* We may be interrupted between reading the two clocks, so this keeps the quickest of a few tries.
 */
static struct reading read_both(void)
{
    struct reading best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        uint64_t before = ticks_now(), ns = clock_now(), width = ticks_now() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct reading){before + width / 2, ns};
        }
    }
    return best;
}

struct tick_clock tick_clock_start(void)
{
    struct reading first = read_both();
    while (clock_now() < first.ns + 10 * MILLISECOND)
        clock_sleep_until(first.ns + 10 * MILLISECOND);
    struct reading last = read_both();
    return (struct tick_clock){
        first.ticks,
        (uint64_t)(((unsigned __int128)(last.ns - first.ns) << 32) / (last.ticks - first.ticks))};
}
