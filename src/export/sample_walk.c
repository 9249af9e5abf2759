#include "export/sample_walk.h"

#include "base/alloc.h"

static bool earlier(const struct walked_sample *left, const struct walked_sample *right)
{
    return left->time_ns != right->time_ns ? left->time_ns < right->time_ns
                                           : left->thread < right->thread;
}

static void sift_down(struct walked_sample *heap, size_t at)
{
    struct walked_sample moving = heap[at];
    for (size_t child, size = arrlenu(heap); (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && earlier(&heap[child + 1], &heap[child]);
        if (!earlier(&heap[child], &moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

/* Moves to the thread's first run from `run` on that counts; false if there is none. */
static bool enter_run(const struct sample_walk *walk, struct walked_sample *place,
                      const struct sample *run)
{
    const struct sample *all = walk->capture->threads[place->thread].samples;
    for (; run && run < all + arrlenu(all); run++) {
        if (sample_weight(run, walk->mode)) {
            *place = (struct walked_sample){run->time_ns, run, place->thread, 0};
            return true;
        }
    }
    return false;
}

void sample_walk_init(struct sample_walk *walk, const struct capture *capture, enum time_mode mode)
{
    *walk = (struct sample_walk){.capture = capture, .mode = mode};
    for (uint32_t thread = 0; thread < arrlenu(capture->threads); thread++) {
        struct walked_sample first = {.thread = thread};
        if (enter_run(walk, &first, capture->threads[thread].samples))
            arrput(walk->heap, first);
    }
    for (size_t at = arrlenu(walk->heap) / 2; at--;)
        sift_down(walk->heap, at);
}

void sample_walk_deinit(struct sample_walk *walk)
{
    arrfree(walk->heap);
}

bool sample_walk_next(struct sample_walk *walk, struct walked_sample *sample)
{
    if (!arrlenu(walk->heap))
        return false;
    struct walked_sample *first = walk->heap;
    *sample = *first;
    if (++first->index < first->run->count)
        first->time_ns += walk->capture->info.interval_ns;
    else if (!enter_run(walk, first, first->run + 1))
        *first = arrpop(walk->heap);
    if (arrlenu(walk->heap))
        sift_down(walk->heap, 0);
    return true;
}
