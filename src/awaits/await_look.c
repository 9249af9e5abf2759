/* The walk finds the objects at which chains may start. Each is then read from the live heap, and
 * what it gave counts only if no GC has begun meanwhile. A chain is thus never pieced together from
 * before and after a move. */
#include "awaits/await_look.h"

#include "base/alloc.h"
#include "os/clock.h"

enum { MOST_CHAINS = 500000, MOST_REQUESTS = 100000, MOST_STEPS = 50000000 };
enum { MOST_TRIES = 8, STARTS_PER_STEP = 64, STARTS_PER_CHECK = 16 };

struct await_look *await_look_start(struct managed_threads *managed, struct names *names,
                                    struct tables *tables, struct busy_thread *threads,
                                    struct error *err)
{
    struct await_look *look = xcalloc(1, sizeof *look);
    if (!heap_walk_init(&look->walk, managed, err)) {
        arrfree(threads);
        free(look);
        return NULL;
    }
    look->began = clock_now();
    reader_init(&look->reader, &look->walk.types, names, tables);
    look->chain_reader = (struct chain_reader){
        .methods = {.reader = &look->reader, .clr = managed->clr},
        .threads = {.memory = managed->clr->memory, .tables = tables, .threads = threads},
        .steps_left = MOST_STEPS,
    };
    return look;
}

void await_look_release(struct await_look **pointer)
{
    struct await_look *look = *pointer;
    if (!look)
        return;
    chain_reader_deinit(&look->chain_reader);
    reader_deinit(&look->reader);
    heap_walk_deinit(&look->walk);
    arrfree(look->roles);
    arrfree(look->queue);
    arrfree(look->chains);
    arrfree(look->requests);
    arrfree(look->telling);
    free(look);
    *pointer = NULL;
}

#define SWAP(left, right)                                                                          \
    do {                                                                                           \
        typeof(left) kept = (left);                                                                \
        (left) = (right);                                                                          \
        (right) = kept;                                                                            \
    } while (0)

void await_look_learn_from(struct await_look *look, struct await_look *earlier)
{
    if (earlier->walk.types.may_be_freed)
        return;
    SWAP(look->walk.types, earlier->walk.types);
    cached_memory_forget(&look->walk.types.tables);
    SWAP(look->roles, earlier->roles);
    SWAP(look->reader.roles, earlier->reader.roles);
    SWAP(look->reader.offsets, earlier->reader.offsets);
    look->reader.roles_met = earlier->reader.roles_met;
}

/* Most tasks in a young generation have ended, which the batch itself shows. */
static bool may_be_pending(struct await_look *look, const struct heap_object *object,
                           enum role role)
{
    const struct heap_batch *batch = &look->walk.batch;
    if (!role_is_task(role))
        return true;
    uint32_t offset =
        reader_task_flags_offset(&look->reader, look->walk.types.all[object->type].method_table);
    struct cursor bytes = cursor_over(batch->bytes, batch->size);
    return !(cursor_uint_at(bytes, (size_t)object->offset + offset, sizeof(uint32_t)) &
             TASK_COMPLETED);
}

static void queue_batch(struct await_look *look)
{
    const struct heap_batch *batch = &look->walk.batch;
    if (arrlenu(look->roles) < arrlenu(look->walk.types.all))
        reader_list_roles(&look->reader, &look->roles);
    for (size_t i = 0; i < batch->count; i++) {
        const struct heap_object *object = &batch->objects[i];
        enum role role = look->roles[object->type];
        if (!role || (role != ROLE_REQUEST && !role_starts_chains(role)) ||
            !may_be_pending(look, object, role))
            continue;
        struct await_start start = {batch->start + object->offset, age_of(batch->region.generation),
                                    role == ROLE_REQUEST};
        arrput(look->queue, start);
    }
    if (arrlenu(look->queue))
        cached_memory_forget(&look->reader.pages);
}

#define KEEP_WHERE(array, item, condition)                                                         \
    do {                                                                                           \
        size_t kept = 0;                                                                           \
        ARRAY_EACH (item, array)                                                                   \
            if (condition)                                                                         \
                (array)[kept++] = *(item);                                                         \
        if (array)                                                                                 \
            arrsetlen(array, kept);                                                                \
    } while (0)

static void forget(struct await_look *look, enum heap_age age)
{
    KEEP_WHERE(look->chains, chain, chain->start_age < age);
    KEEP_WHERE(look->requests, request, request->age < age);
    KEEP_WHERE(look->telling, start, start->age < age);
}

static void adopt_counts(struct await_look *look, struct gc_counts counts)
{
    struct stack_words *threads = &look->chain_reader.threads;
    if (!gc_counts_equal(counts, look->counts))
        stack_words_forget(threads);
    /* A GC may have added regions, but only beside the others. */
    const struct region *regions = look->walk.regions;
    if (arrlenu(regions))
        threads->heap = (struct address_range){regions->range.start,
                                               arrlast(regions).range.end + 256 * MEGABYTE};
    cached_memory_forget(&look->reader.pages);
    look->counts = counts;
    look->has_counts = true;
}

static bool read_request(struct await_look *look, struct await_start start)
{
    struct aged_request request = {.age = start.age};
    if (arrlenu(look->requests) == MOST_REQUESTS ||
        !request_read(&look->reader, start.address, &request.found))
        return false;
    request.found.request.tid =
        stack_words_user(&look->chain_reader.threads, start.address,
                         request_outer_method(&look->reader, start.address));
    arrput(look->requests, request);
    return true;
}

/* How much a look had found at some point. */
struct found_mark {
    size_t chains, requests, telling;
};

static struct found_mark mark_found(const struct await_look *look)
{
    return (struct found_mark){arrlenu(look->chains), arrlenu(look->requests),
                               arrlenu(look->telling)};
}

static void take_back(struct await_look *look, struct found_mark mark)
{
    if (look->chains)
        arrsetlen(look->chains, mark.chains);
    if (look->requests)
        arrsetlen(look->requests, mark.requests);
    if (look->telling)
        arrsetlen(look->telling, mark.telling);
    cached_memory_forget(&look->reader.pages);
}

/* False if what was read does not fit together. */
static bool read_start(struct await_look *look, struct await_start start)
{
    size_t chains = arrlenu(look->chains);
    bool is_telling = false;
    if (start.is_request)
        is_telling = read_request(look, start);
    else if (chains >= MOST_CHAINS ||
             !chains_follow(&look->chain_reader, start.address, &look->chains))
        return false;
    for (size_t i = chains; i < arrlenu(look->chains); i++) {
        look->chains[i].start_age = (uint8_t)start.age;
        is_telling |= look->chains[i].request || look->chains[i].blocked_tid;
    }
    if (is_telling)
        arrput(look->telling, start);
    return true;
}

/* Reads up to `most` of the queue, as far as they have not moved. Returns how many, or 0 if what
 * was read does not hold, and has been taken back. */
static size_t read_starts(struct await_look *look, size_t most)
{
    struct found_mark mark = mark_found(look);
    const struct await_start *starts = look->queue + look->next;
    size_t count = 0;
    bool holds = true;
    most = MIN(most, arrlenu(look->queue) - look->next);
    while (holds && count < most && starts[count].age < look->moved)
        holds = read_start(look, starts[count++]);
    look->has_counts = gc_counts_equal(look->counts, gc_state_counts(&look->walk.gc));
    if (holds && look->has_counts)
        return count;
    take_back(look, mark);
    return 0;
}

static enum look_state wait_or_skip(struct await_look *look)
{
    if (!look->walk.is_out_of_patience)
        return LOOK_WAITS;
    look->skipped_chains += arrlenu(look->queue) - look->next;
    look->next = arrlenu(look->queue);
    return LOOK_GOES_ON;
}

/* Starts that a GC has moved are dropped. The walk will come to their new places. A check for
 * a GC costs as much as a start, so it covers more of them for as long as all goes well. */
static enum look_state read_queue(struct await_look *look)
{
    for (size_t done = 0; done < STARTS_PER_STEP && look->next < arrlenu(look->queue);) {
        if (!look->has_counts) {
            struct gc_counts counts;
            if (!heap_walk_is_calm(&look->walk, &counts))
                return wait_or_skip(look);
            adopt_counts(look, counts);
            look->moved = heap_walk_moved(&look->walk);
        }
        bool is_gone = look->queue[look->next].age >= look->moved;
        size_t group = MIN(look->streak + 1, STARTS_PER_CHECK);
        size_t count = is_gone ? 0 : read_starts(look, group);
        look->streak = count ? look->streak + count : 0;
        done += group;
        if (!is_gone && !count && (group > 1 || ++look->tries < MOST_TRIES))
            continue;
        look->skipped_chains += !count && (!is_gone || look->is_walked);
        look->tries = 0;
        look->next += MAX(count, 1);
    }
    return LOOK_GOES_ON;
}

enum look_state await_look_step(struct await_look *look)
{
    if (look->next < arrlenu(look->queue))
        return read_queue(look);
    ARRAY_CLEAR(look->queue);
    look->next = 0;
    if (look->is_walked)
        return LOOK_DONE;
    enum heap_step step = heap_walk_next(&look->walk);
    if (step == HEAP_OBJECTS)
        queue_batch(look);
    if (step == HEAP_FORGET) {
        forget(look, look->walk.forgotten);
        adopt_counts(look, look->walk.counts);
        look->moved = AGE_COUNT;
    }
    look->is_walked = step == HEAP_DONE;
    return step == HEAP_WAIT ? LOOK_WAITS : LOOK_GOES_ON;
}

void await_look_shed(struct await_look *look)
{
    cached_memory_deinit(&look->reader.pages);
    heap_walk_shed(&look->walk);
}

bool await_look_repeat(struct await_look *look, struct busy_thread *threads)
{
    struct stack_words *index = &look->chain_reader.threads;
    arrfree(index->threads);
    index->threads = threads;
    stack_words_forget(index);
    enum heap_age moved = heap_walk_moved(&look->walk);
    ARRAY_EACH (start, look->telling)
        if (start->age >= moved)
            return false;
    KEEP_WHERE(look->chains, chain, !chain->request && !chain->blocked_tid);
    ARRAY_CLEAR(look->requests);
    arrfree(look->queue);
    look->queue = look->telling;
    look->telling = NULL;
    look->began = clock_now();
    look->has_counts = false;
    look->chain_reader.steps_left = MOST_STEPS;
    cached_memory_forget(&look->reader.pages);
    return true;
}
