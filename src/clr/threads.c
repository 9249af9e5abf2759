#include "clr/threads.h"

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "os/clock.h"

enum { MOST_THREADS = 1 << 17, THREAD_SIZE = 2048 };

#define LONGEST_UNLISTED (5 * SECOND)

struct store_holder {
    uint64_t thread, os_id;
};

struct tid_pair {
    uint32_t key;
    pid_t value;
};

/* A Thread's address, or its managed id, made odd so that it is no address. */
struct thread_key {
    uint64_t key;
    pid_t tid;
};

#define ID_KEY(managed_id) ((uint64_t)(managed_id) << 1 | 1)

static struct memory *memory_of(struct managed_threads *threads)
{
    return threads->clr->memory;
}

static uint64_t linked_thread(const struct managed_threads *threads, uint64_t link)
{
    return link && threads->layout.links_are_inner ? link - threads->layout.link : link;
}

static uint64_t next_thread(struct managed_threads *threads, uint64_t link_address)
{
    return linked_thread(threads, memory_pointer(memory_of(threads), link_address));
}

static bool is_live_thread(struct managed_threads *threads, uint64_t id_in_target)
{
    struct target *target = threads->clr->target;
    /* A live Linux process can be asked for one thread, which is quicker than listing them. */
    if (target->is_live && !target->is_windows && !threads->other_namespace)
        return target_inner_tid(target, (pid_t)id_in_target) != 0;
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
    if (threads->store_holder == LAYOUT_NONE)
        return (struct store_holder){0};
    struct memory *memory = memory_of(threads);
    uint8_t bytes[2 * sizeof(uint64_t)];
    size_t word = memory_pointer_size(memory);
    memory_read(memory, threads->store + threads->store_holder, bytes, 2 * word);
    struct cursor in = cursor_over(bytes, sizeof bytes);
    struct store_holder holder = {.thread = cursor_uint(&in, word)};
    holder.os_id = cursor_uint(&in, word);
    if (holder.os_id && threads->layout.store_lock_owner)
        holder.os_id = memory_u32(memory, threads->store + threads->layout.store_lock_owner);
    /* .NET 11 marks a free lock with a fill pattern, where earlier versions have 0. */
    return holder.os_id <= INT32_MAX ? holder : (struct store_holder){0};
}

/* A runtime that is still starting has no finalizer thread yet, so a failure is not final. */
bool managed_threads_readable(struct managed_threads *threads)
{
    if (clr_uses_dac(threads->clr))
        return true;
    if (threads->store || threads->clr->identity.kind != RUNTIME_CORECLR ||
        clock_now() < threads->next_check)
        return threads->store != 0;
    threads->next_check = clock_now() + 50 * MILLISECOND;
    const struct clr_globals *globals = &threads->clr->layout.globals;
    struct memory *memory = memory_of(threads);
    uint64_t store = memory_pointer(memory, globals->thread_store);
    uint64_t finalizer = memory_pointer(memory, globals->finalizer_thread);
    if (!store_fits(threads, store, finalizer))
        return false;
    threads->finalizer_os_id = memory_u32(memory, finalizer + threads->layout.os_id);
    threads->store = store;
    uint64_t holder = read_holder(threads).os_id;
    if (holder && !is_live_thread(threads, holder) && read_holder(threads).os_id == holder)
        threads->store_holder = LAYOUT_NONE;
    return true;
}

void managed_threads_init(struct managed_threads *threads, struct clr *clr)
{
    *threads = (struct managed_threads){.clr = clr};
    if (clr->identity.kind == RUNTIME_NATIVE_AOT)
        return;
    threads->layout = clr->layout.thread;
    threads->store_holder = threads->layout.store_count + threads->layout.holder_after_count;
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

/* Asking for a thread's inner id is slow, so only new threads are asked. A pair whose outer id has
 * been reused is wrong; it yields to a new pair, and leaves its thread's true id without one. */
static void pair_tids(struct managed_threads *threads)
{
    struct tid_pair *inner_tids = NULL;
    for (size_t i = 0; i < hmlenu(threads->outer_tids); i++)
        hmput(inner_tids, (uint32_t)threads->outer_tids[i].value,
              (pid_t)threads->outer_tids[i].key);
    hmfree(threads->outer_tids);
    AUTO(array_release) pid_t *tids = target_list_threads(threads->clr->target);
    ARRAY_EACH (tid, tids) {
        uint32_t inner = (uint32_t)hmget(inner_tids, (uint32_t)*tid);
        if (inner && hmget(threads->outer_tids, inner))
            continue;
        if (!inner)
            inner = (uint32_t)target_inner_tid(threads->clr->target, *tid);
        hmput(threads->outer_tids, inner, *tid);
    }
    hmfree(inner_tids);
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

static void add_listed(struct managed_threads *threads, uint64_t address, pid_t tid,
                       uint64_t managed_id)
{
    arrput(threads->all, ((struct managed_thread){address, tid}));
    arrput(threads->keys, ((struct thread_key){address, tid}));
    arrput(threads->keys, ((struct thread_key){ID_KEY(managed_id), tid}));
}

static void list_through_dac(struct managed_threads *threads)
{
    enum { STATE_DEAD = 0x800 };
    struct dac *dac = threads->clr->dac;
    uint64_t finalizer = threads->finalizer_os_id ? 0 : dac_store(dac).finalizer;
    AUTO(array_release) struct dac_thread *all = dac_threads(dac, &threads->whole);
    ARRAY_EACH (thread, all) {
        if (thread->os_id && !(thread->state & STATE_DEAD))
            add_listed(threads, thread->address, (pid_t)thread->os_id, thread->managed_id);
        if (thread->address == finalizer)
            threads->finalizer_os_id = thread->os_id;
    }
}

/* False if a thread was left out, since its id is paired with none of ours. */
static bool list_by_layout(struct managed_threads *threads)
{
    const struct thread_layout *layout = &threads->layout;
    struct memory *memory = memory_of(threads);
    ARRAY_CLEAR(threads->all);
    ARRAY_CLEAR(threads->keys);
    if (threads->other_namespace)
        pair_tids(threads);
    bool are_paired = true;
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
        uint32_t os_id = (uint32_t)cursor_uint_at(in, layout->os_id, 4);
        pid_t tid = os_id ? managed_thread_by_os_id(threads, os_id) : 0;
        are_paired &= tid || !os_id;
        if (tid)
            add_listed(threads, address, tid, cursor_uint_at(in, layout->managed_id, 4));
        address =
            linked_thread(threads, cursor_uint_at(in, layout->link, memory_pointer_size(memory)));
    }
    threads->whole = !address && seen.count == count;
    threads->listed_count = count;
    return are_paired;
}

/* The DAC's work is done in another process. */
static uint64_t listing_clock(const struct managed_threads *threads)
{
    return clr_uses_dac(threads->clr) ? clock_now() : clock_thread_cpu();
}

void managed_threads_list(struct managed_threads *threads)
{
    enum { LISTING_SHARE = 100 };
    uint64_t before = listing_clock(threads);
    threads->listed_at = clock_now();
    ARRAY_CLEAR(threads->all);
    ARRAY_CLEAR(threads->keys);
    hmfree(threads->join_events);
    threads->whole = threads->join_events_listed = false;
    if (!managed_threads_readable(threads))
        return;
    bool has_old_pairs = threads->outer_tids != NULL;
    if (clr_uses_dac(threads->clr)) {
        list_through_dac(threads);
    } else if (!list_by_layout(threads) && has_old_pairs) {
        hmfree(threads->outer_tids);
        list_by_layout(threads);
    }
    ARRAY_SORT(threads->all, by_tid);
    ARRAY_SORT(threads->keys, by_key);
    threads->next_listing = clock_now() + (listing_clock(threads) - before) * LISTING_SHARE;
}

/* A native thread joins the list when it first runs managed code, which shows in the count. */
bool managed_threads_are_current(struct managed_threads *threads, uint64_t time)
{
    uint64_t count_address = threads->store + threads->layout.store_count;
    return !clr_uses_dac(threads->clr) && threads->whole && threads->listed_at > time &&
           clock_now() < threads->listed_at + LONGEST_UNLISTED &&
           memory_u32(memory_of(threads), count_address) == threads->listed_count;
}

static const struct managed_thread *find_listed(const struct managed_threads *threads, pid_t tid)
{
    return ARRAY_FIND(threads->all, &(struct managed_thread){.tid = tid}, by_tid);
}

static uint64_t listed_address(struct managed_threads *threads, pid_t tid)
{
    const struct managed_thread *found = find_listed(threads, tid);
    if (!found)
        return 0;
    if (clr_uses_dac(threads->clr))
        return found->address;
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

uint64_t managed_thread_member(struct managed_threads *threads, pid_t tid, uint32_t offset)
{
    /* One read usually gives both the member and the id that shows whose it is. */
    const struct managed_thread *found = find_listed(threads, tid);
    struct memory *memory = memory_of(threads);
    uint8_t bytes[THREAD_SIZE];
    size_t word = memory_pointer_size(memory), size = MAX(offset, threads->layout.os_id) + word;
    if (found && size <= sizeof bytes && memory_read(memory, found->address, bytes, size)) {
        struct cursor in = cursor_over(bytes, size);
        uint32_t os_id = (uint32_t)cursor_uint_at(in, threads->layout.os_id, 4);
        if (managed_thread_by_os_id(threads, os_id) == tid)
            return cursor_uint_at(in, offset, word);
    }
    uint64_t address = managed_thread_address(threads, tid);
    return address ? memory_pointer(memory, address + offset) : 0;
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

bool managed_thread_asked_to_wait(struct managed_threads *threads, pid_t tid)
{
    enum { STATE_INTERRUPTIBLE = 0x02000000 };
    if (clr_uses_dac(threads->clr))
        return dac_thread(threads->clr->dac, managed_thread_address(threads, tid)).state &
               STATE_INTERRUPTIBLE;
    uint64_t address =
        threads->layout.state == LAYOUT_NONE ? 0 : managed_thread_address(threads, tid);
    return address &&
           memory_u32(memory_of(threads), address + threads->layout.state) & STATE_INTERRUPTIBLE;
}

pid_t managed_threads_finalizer(struct managed_threads *threads)
{
    if (threads->other_namespace && !threads->outer_tids)
        managed_threads_list(threads);
    return managed_thread_by_os_id(threads, threads->finalizer_os_id);
}

uint64_t managed_thread_allocation_mark(struct managed_threads *threads, pid_t tid)
{
    /* The next free address, its limit, and the bytes taken in small and in large objects. From
     * .NET 10 on, a second limit comes first. */
    uint64_t context[5], owner = managed_thread_address(threads, tid);
    struct memory *memory = memory_of(threads);
    if (clr_uses_dac(threads->clr))
        return 0;
    if (owner && threads->layout.locals != LAYOUT_NONE)
        owner = memory_pointer(memory, owner + threads->layout.locals);
    return owner && memory_read(memory, owner + threads->layout.allocation, context, sizeof context)
               ? hash_bytes(context, sizeof context)
               : 0;
}

uint64_t managed_thread_hijacked_return(struct managed_threads *threads, pid_t tid, uint64_t slot)
{
    /* The Thread keeps the address and, just after it, the slot; until its next hijack. */
    uint64_t address = managed_thread_address(threads, tid);
    if (!address)
        return 0;
    AUTO(array_release) uint64_t *words = memory_pointers(memory_of(threads), address, THREAD_SIZE);
    for (size_t i = 1; i < arrlenu(words); i++)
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
    if (clr_uses_dac(threads->clr))
        return (uint32_t)managed_thread_by_address(threads, dac_store(threads->clr->dac).suspender);
    struct store_holder holder = read_holder(threads);
    if (threads->store_holder != LAYOUT_NONE && (!holder.thread || !holder.os_id))
        return (uint32_t)holder.os_id;
    uint64_t suspender = memory_pointer(memory, threads->clr->layout.globals.gc_thread);
    return suspender ? memory_u32(memory, suspender + layout->os_id) : 0;
}
