#include "clr/threads.h"

#include <stddef.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "os/clock.h"

enum { MOST_THREADS = 1 << 17, THREAD_SIZE = 2048 };

/* No descriptor has the holder of the store's lock; from .NET 8 to 11 it lies this far after the
 * count. */
enum { HOLDER_AFTER_COUNT = 32 };

struct store_holder {
    uint64_t thread, os_id;
};

struct tid_pair {
    uint32_t key; /* inside the target */
    pid_t value;
};

/* A Thread's address, or its managed id, made odd so that it is no address. */
struct thread_key {
    uint64_t key;
    pid_t tid;
};

#define ID_KEY(managed_id) ((uint64_t)(managed_id) << 1 | 1)

#define ROW(member, ...)                                                                           \
    {                                                                                              \
        offsetof(struct thread_layout, member), __VA_ARGS__                                        \
    }

static const struct layout_row rows[] = {
    ROW(store_first, "ThreadStore", "FirstThreadLink", 160, 160, 88),
    ROW(store_count, "ThreadStore", "ThreadCount", 184, 184, 112),
    ROW(link, "Thread", "LinkNext", 232, 112, 112),
    ROW(os_id, "Thread", "OSId", 424, 296, 296),
    ROW(managed_id, "Thread", "Id", 32, 16, 16),
    ROW(cooperative, "Thread", "PreemptiveGCDisabled", 12, 4, 4),
    ROW(blocking_item, "Thread", "DebugBlockingInfo", 1192, 1032, 672),
    ROW(object, "Thread", "ExposedObject", 432, 304, 304),
    ROW(locals, "Thread", "RuntimeThreadLocals", LAYOUT_NONE, 32, 32),
    ROW(allocation, "RuntimeThreadLocals", "AllocContext", 88, 0, 0),
};

static struct memory *memory_of(struct managed_threads *threads)
{
    return threads->clr->memory;
}

/* Up to .NET 10 the links point at one another, not at the Threads. */
static uint64_t linked_thread(const struct managed_threads *threads, uint64_t link)
{
    return link && threads->clr->identity.major <= 10 ? link - threads->layout.link : link;
}

static uint64_t next_thread(struct managed_threads *threads, uint64_t link_address)
{
    return linked_thread(threads, memory_u64(memory_of(threads), link_address));
}

static bool is_live_thread(struct managed_threads *threads, uint64_t id_in_target)
{
    struct target *target = threads->clr->target;
    AUTO(array_release) pid_t *tids = target_list_threads(target);
    ARRAY_EACH (tid, tids)
        if ((uint64_t)(threads->other_namespace ? target_inner_tid(target, *tid) : *tid) ==
            id_in_target)
            return true;
    return false;
}

/* The finalizer thread is one of the first few that the store lists, and never ends. */
static bool store_fits(struct managed_threads *threads, uint64_t store, uint64_t finalizer)
{
    enum { EARLY_THREADS = 4 };
    const struct thread_layout *layout = &threads->layout;
    struct memory *memory = memory_of(threads);
    uint64_t thread = next_thread(threads, store + layout->store_first);
    for (int i = 0; thread && thread != finalizer && i < EARLY_THREADS; i++)
        thread = next_thread(threads, thread + layout->link);
    return thread && thread == finalizer &&
           memory_u32(memory, thread + layout->managed_id) - 1 < EARLY_THREADS &&
           memory_u32(memory, thread + layout->cooperative) <= 1 &&
           is_live_thread(threads, memory_u32(memory, thread + layout->os_id));
}

static struct store_holder read_holder(struct managed_threads *threads)
{
    struct store_holder holder = {0};
    if (threads->layout.store_holder != LAYOUT_NONE)
        memory_read(memory_of(threads), threads->store + threads->layout.store_holder, &holder,
                    sizeof holder);
    /* .NET 11 marks a free lock with a fill pattern, where earlier versions have 0. */
    return holder.os_id <= INT32_MAX ? holder : (struct store_holder){0};
}

/* A runtime that is still starting has no finalizer thread yet, so a failure is not final. */
bool managed_threads_readable(struct managed_threads *threads)
{
    enum { STORE_SLOT = 16, FINALIZER_SLOT, SUSPENDER_SLOT };
    if (threads->store || threads->clr->identity.kind != RUNTIME_CORECLR ||
        clock_now() < threads->next_check)
        return threads->store != 0;
    threads->next_check = clock_now() + 50 * MILLISECOND;
    const struct layout_source *source = &threads->clr->source;
    struct memory *memory = memory_of(threads);
    uint64_t store =
        memory_u64(memory, layout_global(source, "ThreadStore", STORE_SLOT, STORE_SLOT));
    uint64_t finalizer = layout_global(source, "FinalizerThread", FINALIZER_SLOT, FINALIZER_SLOT);
    if (!store_fits(threads, store, memory_u64(memory, finalizer)))
        return false;
    threads->store = store;
    threads->suspender_global = layout_global(source, "GCThread", SUSPENDER_SLOT, SUSPENDER_SLOT);
    uint64_t holder = read_holder(threads).os_id;
    if (holder && !is_live_thread(threads, holder) && read_holder(threads).os_id == holder)
        threads->layout.store_holder = LAYOUT_NONE;
    return true;
}

void managed_threads_init(struct managed_threads *threads, struct clr *clr)
{
    *threads = (struct managed_threads){.clr = clr};
    if (clr->identity.kind != RUNTIME_CORECLR)
        return;
    layout_fill(&clr->source, rows, COUNT_OF(rows), &threads->layout);
    threads->layout.store_holder = threads->layout.store_count + HOLDER_AFTER_COUNT;
    threads->other_namespace = target_has_inner_ids(clr->target);
    managed_threads_readable(threads);
}

void managed_threads_deinit(struct managed_threads *threads)
{
    arrfree(threads->all);
    arrfree(threads->keys);
    hmfree(threads->join_events);
    hmfree(threads->outer_tids);
}

static void pair_tids(struct managed_threads *threads)
{
    hmfree(threads->outer_tids);
    AUTO(array_release) pid_t *tids = target_list_threads(threads->clr->target);
    ARRAY_EACH (tid, tids) {
        uint32_t inner = (uint32_t)target_inner_tid(threads->clr->target, *tid);
        hmput(threads->outer_tids, inner, *tid);
    }
}

pid_t managed_thread_by_os_id(struct managed_threads *threads, uint32_t id_in_target)
{
    return threads->other_namespace ? hmget(threads->outer_tids, id_in_target)
                                    : (pid_t)id_in_target;
}

static int by_tid(const void *left, const void *right)
{
    return ORDER(((const struct managed_thread *)left)->tid,
                 ((const struct managed_thread *)right)->tid);
}

static int by_key(const void *left, const void *right)
{
    return ORDER(((const struct thread_key *)left)->key, ((const struct thread_key *)right)->key);
}

static uint64_t field_of(struct cursor thread, uint32_t offset, size_t size)
{
    cursor_seek(&thread, offset);
    return cursor_uint(&thread, size);
}

void managed_threads_list(struct managed_threads *threads)
{
    enum { LISTING_SHARE = 100 };
    const struct thread_layout *layout = &threads->layout;
    struct memory *memory = memory_of(threads);
    uint64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    ARRAY_CLEAR(threads->all);
    ARRAY_CLEAR(threads->keys);
    hmfree(threads->join_events);
    threads->whole = threads->join_events_listed = false;
    if (!managed_threads_readable(threads))
        return;
    if (threads->other_namespace)
        pair_tids(threads);
    uint64_t store = threads->store;
    uint32_t count = memory_u32(memory, store + layout->store_count);
    uint64_t address = next_thread(threads, store + layout->store_first);
    AUTO(interner_deinit) struct interner seen = {.key_size = sizeof address};
    while (address && seen.count < MOST_THREADS) {
        uint8_t bytes[512];
        uint32_t before = seen.count;
        if (interner_add(&seen, &address) < before ||
            !memory_read(memory, address, bytes, sizeof bytes))
            break;
        struct cursor in = cursor_over(bytes, sizeof bytes);
        /* A thread that has ended stays listed for a while, with id 0. */
        uint32_t os_id = (uint32_t)field_of(in, layout->os_id, 4);
        pid_t tid = os_id ? managed_thread_by_os_id(threads, os_id) : 0;
        if (tid) {
            arrput(threads->all, ((struct managed_thread){address, tid}));
            arrput(threads->keys, ((struct thread_key){address, tid}));
            arrput(threads->keys,
                   ((struct thread_key){ID_KEY(field_of(in, layout->managed_id, 4)), tid}));
        }
        address = linked_thread(threads, field_of(in, layout->link, 8));
    }
    threads->whole = !address && seen.count == count;
    ARRAY_SORT(threads->all, by_tid);
    ARRAY_SORT(threads->keys, by_key);
    threads->next_listing =
        clock_now() + (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * LISTING_SHARE;
}

static uint64_t listed_address(struct managed_threads *threads, pid_t tid)
{
    const struct managed_thread *found =
        ARRAY_FIND(threads->all, &(struct managed_thread){.tid = tid}, by_tid);
    if (!found)
        return 0;
    uint32_t os_id = memory_u32(memory_of(threads), found->address + threads->layout.os_id);
    return managed_thread_by_os_id(threads, os_id) == tid ? found->address : 0;
}

uint64_t managed_thread_address(struct managed_threads *threads, pid_t tid)
{
    uint64_t address = listed_address(threads, tid);
    if (address || clock_now() < threads->next_listing)
        return address;
    managed_threads_list(threads);
    return listed_address(threads, tid);
}

static pid_t find_key(const struct managed_threads *threads, uint64_t key)
{
    const struct thread_key *found =
        ARRAY_FIND(threads->keys, &(struct thread_key){.key = key}, by_key);
    return found ? found->tid : 0;
}

pid_t managed_thread_by_id(const struct managed_threads *threads, uint32_t managed_id)
{
    return find_key(threads, ID_KEY(managed_id));
}

pid_t managed_thread_by_address(const struct managed_threads *threads, uint64_t address)
{
    return find_key(threads, address);
}

bool managed_thread_cooperative(struct managed_threads *threads, uint64_t address)
{
    return memory_u32(memory_of(threads), address + threads->layout.cooperative) == 1;
}

uint64_t managed_thread_allocation_mark(struct managed_threads *threads, pid_t tid)
{
    /* The next free address, its limit, and the bytes taken in small and in large objects. From
     * .NET 10 on, a second limit comes first. */
    uint64_t context[5], owner = managed_thread_address(threads, tid);
    struct memory *memory = memory_of(threads);
    if (owner && threads->layout.locals != LAYOUT_NONE)
        owner = memory_u64(memory, owner + threads->layout.locals);
    return owner && memory_read(memory, owner + threads->layout.allocation, context, sizeof context)
               ? hash_bytes(context, sizeof context)
               : 0;
}

uint64_t managed_thread_hijacked_return(struct managed_threads *threads, pid_t tid, uint64_t slot)
{
    /* The Thread keeps the address and, just after it, the slot; until its next hijack. */
    uint64_t address = managed_thread_address(threads, tid), words[THREAD_SIZE / 8];
    struct memory *memory = memory_of(threads);
    size_t count = address ? memory->read(memory, address, words, sizeof words) / 8 : 0;
    for (size_t i = 1; i < count; i++)
        if (words[i] == slot)
            return words[i - 1];
    return 0;
}

uint32_t managed_threads_suspender(struct managed_threads *threads)
{
    /* Whoever suspends the runtime holds the thread store's lock throughout. So, for a moment, does
     * a managed thread that starts another, but that one is not noted as the suspender. A Server GC
     * thread is not noted either, since it has no Thread. */
    const struct thread_layout *layout = &threads->layout;
    struct memory *memory = memory_of(threads);
    if (!managed_threads_readable(threads))
        return 0;
    struct store_holder holder = read_holder(threads);
    if (layout->store_holder != LAYOUT_NONE && (!holder.thread || !holder.os_id))
        return (uint32_t)holder.os_id;
    uint64_t suspender = memory_u64(memory, threads->suspender_global);
    return suspender ? memory_u32(memory, suspender + layout->os_id) : 0;
}
