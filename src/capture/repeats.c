#include "capture/repeats.h"

#include "base/alloc.h"

/* Of two records of one thing, the better comes last: a finished one, or else the longer. */
#define BY_PROGRESS(a, b)                                                                          \
    ((a)->unfinished != (b)->unfinished ? ORDER((b)->unfinished, (a)->unfinished)                  \
                                        : ORDER((a)->duration_ns, (b)->duration_ns))

/* Sorts, then keeps the last of each run of elements that have the same pid and `key`. */
#define KEEP_LAST(array, compare, key)                                                             \
    do {                                                                                           \
        ARRAY_SORT(array, compare);                                                                \
        size_t kept = 0;                                                                           \
        ARRAY_EACH (item, array)                                                                   \
            if (item == &arrlast(array) || !item->key || item[1].key != item->key ||               \
                item[1].pid != item->pid)                                                          \
                (array)[kept++] = *item;                                                           \
        arrsetlen(array, kept);                                                                    \
    } while (0)

static int by_request(const void *left, const void *right)
{
    const struct request *a = left, *b = right;
    if (a->pid != b->pid)
        return ORDER(a->pid, b->pid);
    if (a->id != b->id)
        return ORDER(a->id, b->id);
    return BY_PROGRESS(a, b);
}

static int by_outgoing_call(const void *left, const void *right)
{
    const struct outgoing_call *a = left, *b = right;
    if (a->pid != b->pid)
        return ORDER(a->pid, b->pid);
    if (a->id != b->id)
        return ORDER(a->id, b->id);
    return BY_PROGRESS(a, b);
}

static int by_pair(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    if (a->pid != b->pid)
        return ORDER(a->pid, b->pid);
    if (a->pair != b->pair)
        return ORDER(a->pair, b->pair);
    return BY_PROGRESS(a, b);
}

static int by_pause(const void *left, const void *right)
{
    const struct gc_pause *a = left, *b = right;
    if (a->pid != b->pid)
        return ORDER(a->pid, b->pid);
    if (a->time_ns != b->time_ns)
        return ORDER(a->time_ns, b->time_ns);
    return BY_PROGRESS(a, b);
}

static uint64_t end_of(const struct gc_pause *pause)
{
    return pause->time_ns + pause->duration_ns;
}

/* Moves a polled pause's start past an exact one that overlaps it. False if too little is left. */
static bool give_way(struct gc_pause *polled, struct gc_pause *exact, uint64_t blur_ns)
{
    uint64_t end = end_of(polled);
    if (!exact || exact->pid != polled->pid || end_of(exact) < polled->time_ns)
        return true;
    if (exact->unfinished)
        exact->duration_ns = MAX(end_of(exact), end) - exact->time_ns;
    polled->time_ns = end_of(exact);
    polled->duration_ns = end - MIN(end, polled->time_ns);
    return polled->duration_ns >= blur_ns;
}

void repeats_merge_pauses(struct gc_pause **pauses, uint64_t blur_ns)
{
    AUTO(array_release) struct gc_pause *polled = NULL;
    struct gc_pause *exact = NULL;
    ARRAY_EACH (pause, *pauses) {
        if (pause->number)
            arrput(exact, *pause);
        else
            arrput(polled, *pause);
    }
    KEEP_LAST(exact, by_pause, time_ns);
    ARRAY_SORT(polled, by_pause);
    size_t next = 0, exact_count = arrlenu(exact);
    ARRAY_EACH (pause, polled) {
        struct gc_pause end = {end_of(pause), .pid = pause->pid};
        while (next < exact_count && by_pause(&exact[next], &end) < 0)
            next++;
        if (give_way(pause, next ? &exact[next - 1] : NULL, blur_ns))
            arrput(exact, *pause);
    }
    arrfree(*pauses);
    *pauses = exact;
}

void repeats_merge_requests(struct request **requests)
{
    KEEP_LAST(*requests, by_request, id);
}

void repeats_merge_outgoing(struct outgoing_call **calls)
{
    KEEP_LAST(*calls, by_outgoing_call, id);
}

void repeats_merge_pairs(struct event **events)
{
    KEEP_LAST(*events, by_pair, pair);
}
