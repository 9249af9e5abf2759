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
    return a->pid != b->pid ? ORDER(a->pid, b->pid)
           : a->id != b->id ? ORDER(a->id, b->id)
                            : BY_PROGRESS(a, b);
}

static int by_pair(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return a->pid != b->pid     ? ORDER(a->pid, b->pid)
           : a->pair != b->pair ? ORDER(a->pair, b->pair)
                                : BY_PROGRESS(a, b);
}

static int by_pause(const void *left, const void *right)
{
    const struct gc_pause *a = left, *b = right;
    return a->pid != b->pid           ? ORDER(a->pid, b->pid)
           : a->time_ns != b->time_ns ? ORDER(a->time_ns, b->time_ns)
                                      : BY_PROGRESS(a, b);
}

static uint64_t end_of(const struct gc_pause *pause)
{
    return pause->time_ns + pause->duration_ns;
}

/* A poll sees a pause only once it has begun, so a polled pause begins within the exact one. */
static void merge_pauses(struct gc_pause **pauses)
{
    ARRAY_SORT(*pauses, by_pause);
    struct gc_pause *exact = NULL;
    size_t kept = 0;
    ARRAY_EACH (pause, *pauses) {
        bool within = exact && exact->pid == pause->pid && pause->time_ns <= end_of(exact);
        if (within && pause->number && pause->time_ns == exact->time_ns) {
            *exact = *pause;
        } else if (within && !pause->number) {
            if (exact->unfinished)
                exact->duration_ns = MAX(end_of(exact), end_of(pause)) - exact->time_ns;
        } else {
            exact = pause->number ? &(*pauses)[kept] : exact;
            (*pauses)[kept++] = *pause;
        }
    }
    arrsetlen(*pauses, kept);
}

void capture_merge_repeats(struct capture *capture)
{
    KEEP_LAST(capture->requests, by_request, id);
    KEEP_LAST(capture->events, by_pair, pair);
    merge_pauses(&capture->gc_pauses);
}
