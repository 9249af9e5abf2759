/* The page's allocations. Those that are close in time are summed, as far as the budget needs. */
#include "base/alloc.h"
#include "base/units.h"
#include "report/page_data.h"

enum { ALLOCATION_BUDGET = 300000 };

struct allocation *page_allocations_sum(const struct capture_thread *thread, uint64_t period_ns)
{
    AUTO(interner_deinit) struct interner ids = {.key_size = 2 * sizeof(uint64_t)};
    struct allocation *sums = NULL;
    ARRAY_EACH (allocation, thread->allocations) {
        const uint64_t key[] = {allocation->time_ns / period_ns, allocation->typed_stack};
        uint32_t id = interner_add(&ids, key);
        if (id == arrlenu(sums))
            arrput(sums, *allocation);
        else
            sums[id].bytes += allocation->bytes;
    }
    return sums;
}

static size_t count_sums(const struct capture *capture, uint64_t period_ns)
{
    size_t count = 0;
    ARRAY_EACH (thread, capture->threads) {
        AUTO(array_release) struct allocation *sums = page_allocations_sum(thread, period_ns);
        count += arrlenu(sums);
    }
    return count;
}

uint64_t page_allocations_period(const struct capture *capture)
{
    uint64_t period_ns = 100 * MILLISECOND;
    while (period_ns <= capture->duration_ns && count_sums(capture, period_ns) > ALLOCATION_BUDGET)
        period_ns *= 4;
    return period_ns;
}
