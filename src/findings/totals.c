#include "findings/totals.h"

#include <string.h>

#include "base/alloc.h"

static struct totals difference(const struct totals *later, const struct totals *earlier)
{
    uint64_t members[sizeof *later / sizeof(uint64_t)], subtrahends[COUNT_OF(members)];
    memcpy(members, later, sizeof members);
    memcpy(subtrahends, earlier, sizeof subtrahends);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        members[i] -= MIN(members[i], subtrahends[i]);
    struct totals result;
    memcpy(&result, members, sizeof result);
    return result;
}

struct totals stretch_window(struct stretch *stretch, const struct totals *now)
{
    if (!stretch->window.time_ns)
        stretch->window = *now;
    return difference(now, &stretch->window);
}

bool stretch_close_window(struct stretch *stretch, const struct totals *now, bool qualifies)
{
    bool is_new = qualifies && (!stretch->last.time_ns ||
                                stretch->window.time_ns > stretch->last.time_ns + LONGEST_BREAK);
    if (is_new)
        stretch->first = stretch->window;
    if (qualifies)
        stretch->last = *now;
    stretch->holds = qualifies;
    stretch->has_closed_window = true;
    stretch->window = *now;
    return is_new;
}

struct totals stretch_total(const struct stretch *stretch)
{
    return difference(&stretch->last, &stretch->first);
}
