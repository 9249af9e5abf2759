#include "clr/locks.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "clr/dac_locks.h"
#include "clr/native_locks.h"
#include "clr/thread_statics.h"

enum { MOST_FRAME_BYTES = 8192 };

static const struct lock_layout *layout_of(const struct managed_threads *threads)
{
    return &threads->clr->layout.lock;
}

/* While a thread waits in a Monitor, the runtime links a record on its stack from its Thread, for
 * debuggers. The record says whether that is Monitor.Wait or Monitor.Enter. */
struct monitor_wait lock_monitor_wait(struct managed_threads *threads, pid_t tid,
                                      struct memory *memory, struct address_range stack)
{
    if (clr_uses_dac(threads->clr))
        return dac_monitor_wait(threads, tid, stack);
    uint32_t offset = threads->layout.blocking_item;
    uint64_t address = offset == LAYOUT_NONE ? 0 : managed_thread_member(threads, tid, offset);
    uint8_t bytes[24];
    if (!range_holds(stack, address) || !memory_read(memory, address, bytes, sizeof bytes))
        return (struct monitor_wait){0};
    struct cursor item = cursor_over(bytes, sizeof bytes);
    return (struct monitor_wait){
        cursor_uint_at(item, layout_of(threads)->item_sync_block, memory_pointer_size(memory)),
        cursor_uint_at(item, layout_of(threads)->item_is_wait, 4) != 0,
        cursor_uint_at(item, layout_of(threads)->item_timeout, 4) == UINT32_MAX};
}

static pid_t find_owner(struct managed_threads *threads, enum owner_form form, uint64_t owner)
{
    if (form == OWNER_THREAD_ADDRESS)
        return managed_thread_by_address(threads, owner);
    if (form == OWNER_MANAGED_ID)
        return managed_thread_by_id(threads, (uint32_t)owner);
    return managed_thread_by_os_id(threads, (uint32_t)owner);
}

/* An owner that a broken listing lacks may well be alive. */
static void set_owner(const struct managed_threads *threads, struct lock *lock, bool held,
                      pid_t owner)
{
    lock->owner = held ? owner : 0;
    lock->abandoned = held && !owner && threads->whole;
}

struct sync_entry {
    uint64_t sync_block, object;
};

static struct sync_entry read_sync_entry(struct memory *memory, uint64_t table_global,
                                         uint32_t index)
{
    uint8_t bytes[sizeof(struct sync_entry)];
    size_t word = memory_pointer_size(memory);
    memory_read(memory, memory_pointer(memory, table_global) + 2 * word * index, bytes, 2 * word);
    struct cursor entry = cursor_over(bytes, 2 * word);
    return (struct sync_entry){cursor_uint_at(entry, 0, word), cursor_uint_at(entry, word, word)};
}

/* The object of a sync block; 0 if the sync table does not point back at it. That is also how the
 * table is recognised among the candidates. */
static uint64_t monitor_object(struct managed_threads *threads, uint64_t address,
                               uint32_t table_index)
{
    enum { INDEX_BITS = 0x7fffffff };
    const struct clr_globals *globals = &threads->clr->layout.globals;
    struct memory *memory = threads->clr->memory;
    uint32_t index = table_index & INDEX_BITS;
    for (size_t i = 0; !threads->sync_table_global && i < COUNT_OF(globals->sync_tables); i++) {
        uint64_t global = globals->sync_tables[i];
        if (global && read_sync_entry(memory, global, index).sync_block == address)
            threads->sync_table_global = global;
    }
    struct sync_entry entry = read_sync_entry(memory, threads->sync_table_global, index);
    return entry.sync_block == address ? entry.object : 0;
}

/* No descriptor has these structures, so they count only where they agree with one another. The
 * block is read at once, since its lock may be changing hands. */
static bool read_monitor(struct managed_threads *threads, uint64_t sync_block, struct lock *lock)
{
    enum { STATE_HELD = 1 };
    const struct lock_layout *layout = layout_of(threads);
    struct memory *memory = threads->clr->memory;
    uint8_t bytes[32];
    lock->address = sync_block;
    if (!memory_read(memory, lock->address, bytes, sizeof bytes))
        return false;
    struct cursor block = cursor_over(bytes, sizeof bytes);
    uint64_t named_owner = cursor_uint_at(block, layout->block_owner, memory_pointer_size(memory));
    uint32_t os_id = (uint32_t)cursor_uint_at(block, layout->block_owner_os_id, 4);
    bool is_held =
        cursor_uint_at(block, layout->block_state, 4) & STATE_HELD && (uint32_t)named_owner;
    lock->object = monitor_object(threads, lock->address,
                                  (uint32_t)cursor_uint_at(block, layout->block_table_index, 4));
    pid_t owner = find_owner(threads, layout->monitor_owner_form, named_owner);
    /* The id of an owner that has ended is given to a later thread. */
    bool same_thread = !os_id || owner == managed_thread_by_os_id(threads, os_id);
    set_owner(threads, lock, is_held, same_thread ? owner : 0);
    return lock->object != 0;
}

static bool read_monitor_through_dac(struct managed_threads *threads, uint64_t sync_block,
                                     struct lock *lock)
{
    struct dac_monitor monitor = dac_monitor(threads->clr->dac, sync_block);
    lock->address = sync_block;
    lock->object = monitor.object;
    set_owner(threads, lock, monitor.is_held && monitor.owner,
              managed_thread_by_address(threads, monitor.owner));
    return lock->object != 0;
}

static bool has_type(struct heap heap, uint64_t object, const char *wanted)
{
    uint64_t type = object_type(heap, object);
    AUTO(heap_release) char *name = object_type(heap, type) ? names_type(heap.names, type) : NULL;
    return name && strcmp(name, wanted) == 0;
}

/* A type of the core library. The DAC finds no type by its name. */
struct core_type {
    const char *name;
    uint64_t method_table;
    bool goes_by_name;
};

static struct core_type core_type(struct heap heap, const struct clr *clr, const char *name)
{
    return (struct core_type){name, names_core_type(heap.names, name), clr_uses_dac(clr)};
}

static bool is_of(struct heap heap, uint64_t object, struct core_type type)
{
    if (type.goes_by_name)
        return has_type(heap, object, type.name);
    return type.method_table && object_type(heap, object) == type.method_table;
}

static uint64_t *read_words(struct memory *memory, struct address_range frames)
{
    return memory_pointers(memory, frames.start, MIN(frames.end - frames.start, MOST_FRAME_BYTES));
}

/* Lock keeps a record on the stack for debuggers: the address of a local that holds the object,
 * then the kind 2. It clears the record when the wait ends. */
static bool read_lock(struct heap heap, struct managed_threads *threads, struct lock *lock)
{
    enum { KIND_LOCK = 2 };
    struct address_range frames = lock->frames;
    AUTO(array_release) uint64_t *words = read_words(heap.memory, frames);
    struct core_type type = core_type(heap, threads->clr, "System.Threading.Lock");
    for (size_t i = 0; i + 1 < arrlenu(words); i++) {
        if (!range_holds(frames, words[i]) || (uint32_t)words[i + 1] != KIND_LOCK)
            continue;
        lock->address = memory_pointer(heap.memory, words[i]);
        if (!is_of(heap, lock->address, type))
            continue;
        uint32_t id = (uint32_t)object_int(heap, lock->address, "_owningThreadId");
        set_owner(threads, lock, id != 0,
                  find_owner(threads, layout_of(threads)->lock_owner_form, id));
        return true;
    }
    return false;
}

/* Frames also hold stale words, so several different candidates mean that none is certain. */
static bool choose_only(uint64_t candidate, uint64_t *chosen)
{
    bool consistent = !*chosen || *chosen == candidate;
    *chosen = candidate;
    return consistent;
}

/* Sets the lock's address to the one object in its frames that `fits`. */
static bool find_in_frames(struct heap heap, struct lock *lock, bool (*fits)(struct heap, uint64_t))
{
    AUTO(array_release) uint64_t *words = read_words(heap.memory, lock->frames);
    ARRAY_EACH (word, words)
        if (!range_holds(lock->frames, *word) && *word != lock->address && fits(heap, *word) &&
            !choose_only(*word, &lock->address))
            return false;
    return lock->address != 0;
}

static bool is_awaited_reader_writer(struct heap heap, uint64_t object)
{
    static const char *const counts[] = {"_numReadWaiters", "_numWriteWaiters",
                                         "_numUpgradeWaiters", "_numWriteUpgradeWaiters"};
    if (!has_type(heap, object, "System.Threading.ReaderWriterLockSlim"))
        return false;
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (object_int(heap, object, counts[i]) > 0)
            return true;
    return false;
}

/* Its readers are known only to their own threads, so only a writer or upgrader can be named. */
static bool read_reader_writer(struct heap heap, struct managed_threads *threads, pid_t tid,
                               struct lock *lock)
{
    enum { READER_BITS = 0x0fffffff };
    if (!find_in_frames(heap, lock, is_awaited_reader_writer))
        return false;
    int32_t id = object_int(heap, lock->address, "_writeLockOwnerId");
    if (id <= 0 && lock->kind == LOCK_WRITING)
        id = object_int(heap, lock->address, "_upgradeLockOwnerId");
    pid_t owner = managed_thread_by_id(threads, (uint32_t)id);
    set_owner(threads, lock, id > 0 && owner != tid, owner);
    lock->readers = (uint32_t)object_int(heap, lock->address, "_owners") & READER_BITS;
    return true;
}

/* Each thread has a list of counts, one for each such lock that it has used. */
bool lock_has_reader(struct heap heap, struct managed_threads *threads, const struct lock *lock,
                     pid_t tid)
{
    enum { MOST_COUNTS = 64 };
    if (lock->kind != LOCK_READING && lock->kind != LOCK_WRITING)
        return false;
    uint64_t id = memory_u64(heap.memory, object_field_address(heap, lock->address, "_lockID"));
    uint64_t type = names_core_type(heap.names, "System.Threading.ReaderWriterCount");
    uint64_t count = id && type ? thread_static_of_type(heap, threads, tid, type) : 0;
    for (int seen = 0; count && seen < MOST_COUNTS; seen++) {
        if (memory_u64(heap.memory, object_field_address(heap, count, "lockID")) == id)
            return object_int(heap, count, "readercount") > 0;
        count = object_pointer(heap, count, "next");
    }
    return false;
}

static bool is_held_legacy_lock(struct heap heap, uint64_t object)
{
    return has_type(heap, object, "System.Threading.ReaderWriterLock") &&
           object_int(heap, object, "_state") != 0;
}

static bool read_legacy(struct heap heap, struct managed_threads *threads, struct lock *lock)
{
    enum { READER_BITS = 0x3ff };
    if (!find_in_frames(heap, lock, is_held_legacy_lock))
        return false;
    int32_t id = object_int(heap, lock->address, "_writerID");
    set_owner(threads, lock, id > 0, managed_thread_by_id(threads, (uint32_t)id));
    lock->readers = (uint32_t)object_int(heap, lock->address, "_state") & READER_BITS;
    return true;
}

static bool take_native(struct managed_threads *threads, struct native_lock native,
                        struct lock *lock)
{
    lock->address = native.address;
    lock->owner = managed_thread_by_os_id(threads, native.owner);
    return lock->address && lock->owner;
}

/* Of all the things that have a handle, only a Mutex has an owner. */
static uint64_t owner_of_waitable(struct heap heap, uint64_t object)
{
    uint64_t type = names_core_type(heap.names, "System.Threading.WaitSubsystem+WaitableObject");
    if (!type || object_type(heap, object) != type)
        return 0;
    return object_pointer(heap, object_pointer(heap, object, "_ownershipInfo"), "_thread");
}

static bool is_awaited_mutex(struct heap heap, uint64_t object)
{
    return owner_of_waitable(heap, object) && object_pointer(heap, object, "_waitersHead");
}

/* From .NET 11, managed code implements the handles. */
static bool read_mutex(struct heap heap, struct managed_threads *threads, pid_t tid, uint64_t futex,
                       struct lock *lock)
{
    if (layout_of(threads)->node_object != LAYOUT_NONE)
        return take_native(threads, native_lock_of_mutex_handle(threads, tid, futex), lock);
    if (!find_in_frames(heap, lock, is_awaited_mutex))
        return false;
    uint64_t owner = owner_of_waitable(heap, lock->address);
    lock->owner =
        managed_thread_by_address(threads, object_pointer(heap, owner, "_DONT_USE_InternalThread"));
    return lock->owner && lock->owner != tid;
}

/* A thread sleeps in the section's condition variable, or on the mutex itself. */
static bool read_runtime_lock(struct managed_threads *threads, uint64_t futex, struct lock *lock)
{
    if (layout_of(threads)->section_condition != LAYOUT_NONE)
        return take_native(threads, native_lock_of_critical_section(threads, futex), lock);
    return take_native(threads, native_lock_of_mutex(threads, futex), lock);
}

static bool holds_word(const uint64_t *words, uint64_t wanted)
{
    ARRAY_EACH (word, words)
        if (*word == wanted)
            return true;
    return false;
}

/* Up to .NET 10, Join's frames hold both the Thread object and the runtime's Thread behind it. */
static bool read_join(struct heap heap, struct managed_threads *threads, pid_t tid,
                      struct lock *lock)
{
    struct address_range frames = lock->frames;
    AUTO(array_release) uint64_t *words = read_words(heap.memory, frames);
    struct core_type type = core_type(heap, threads->clr, "System.Threading.Thread");
    ARRAY_EACH (word, words) {
        if (range_holds(frames, *word) || !is_of(heap, *word, type))
            continue;
        uint64_t thread = object_pointer(heap, *word, "_DONT_USE_InternalThread");
        pid_t owner = managed_thread_by_address(threads, thread);
        if (!owner || owner == tid || !holds_word(words, thread))
            continue;
        if (!choose_only(thread, &lock->address))
            return false;
        lock->owner = owner;
    }
    return lock->address != 0;
}

/* From .NET 11, a Thread object gets an event once it is joined. Its handle is a GC handle. */
static void list_join_events(struct heap heap, struct managed_threads *threads)
{
    uint64_t type = names_core_type(heap.names, "System.Threading.Thread");
    uint32_t offset;
    threads->join_events_listed = true;
    if (!type || !names_field_offset(heap.names, type, "_joinEvent", &offset))
        return;
    ARRAY_EACH (thread, threads->all) {
        uint64_t handle = member_pointer(heap.memory, thread->address, threads->layout.object);
        uint64_t object = member_pointer(heap.memory, handle, 0);
        uint64_t event =
            object ? memory_pointer(heap.memory, object_fields(heap, object) + offset) : 0;
        if (!event || object_type(heap, object) != type)
            continue;
        handle = object_pointer(heap, object_pointer(heap, event, "_waitHandle"), "handle");
        uint64_t awaited = member_pointer(heap.memory, handle, 0);
        if (awaited)
            hmput(threads->join_events, awaited, thread->tid);
    }
}

/* The waiter's frames hold that event, but often no longer the Thread. */
static bool read_join_event(struct heap heap, struct managed_threads *threads, struct lock *lock)
{
    if (!threads->join_events_listed)
        list_join_events(heap, threads);
    AUTO(array_release) uint64_t *words = read_words(heap.memory, lock->frames);
    ARRAY_EACH (word, words)
        if (hmget(threads->join_events, *word) && !choose_only(*word, &lock->address))
            return false;
    lock->owner = hmget(threads->join_events, lock->address);
    return lock->address != 0;
}

bool lock_read(struct heap heap, struct managed_threads *threads, pid_t tid,
               struct lock_clues clues, struct lock *lock)
{
    *lock = (struct lock){.kind = clues.kind, .frames = clues.frames};
    switch (clues.kind) {
    case LOCK_MONITOR:
        if (clr_uses_dac(threads->clr))
            return read_monitor_through_dac(threads, clues.sync_block, lock);
        return read_monitor(threads, clues.sync_block, lock);
    case LOCK_LOCK:
        return read_lock(heap, threads, lock);
    case LOCK_READING:
    case LOCK_WRITING:
        return read_reader_writer(heap, threads, tid, lock);
    case LOCK_LEGACY:
        return read_legacy(heap, threads, lock);
    case LOCK_MUTEX:
        return read_mutex(heap, threads, tid, clues.futex, lock);
    case LOCK_NATIVE:
        return take_native(threads, native_lock_of_mutex(threads, clues.futex), lock);
    case LOCK_RUNTIME:
        return read_runtime_lock(threads, clues.futex, lock);
    case LOCK_FINALIZERS:
        lock->owner = managed_threads_finalizer(threads);
        lock->address = managed_thread_address(threads, lock->owner);
        return lock->address != 0;
    case LOCK_JOIN:
        if (layout_of(threads)->join_awaits_event)
            return read_join_event(heap, threads, lock);
        return read_join(heap, threads, tid, lock);
    case LOCK_NONE:
    case LOCK_TASK:
        break;
    }
    return false;
}

/* From .NET 11 a Monitor is a Lock, to which the object's sync block has a handle. Nothing points
 * the other way, so the object is sought in the waiter's frames and those of its callers. */
static uint64_t object_behind_lock(struct heap heap, struct clr *clr, const struct lock *lock)
{
    enum { CALLERS_BYTES = 512, HEADER_KIND = 0x0c000000, HEADER_INDEX = 0x08000000 };
    enum { INDEX_BITS = 0x03ffffff };
    uint32_t lock_offset = clr->layout.lock.block_lock;
    if (lock_offset == LAYOUT_NONE)
        return 0;
    uint64_t table = clr->layout.globals.sync_tables[0];
    struct address_range frames = {lock->frames.start, lock->frames.end + CALLERS_BYTES};
    AUTO(array_release) uint64_t *words = read_words(heap.memory, frames);
    ARRAY_EACH (word, words) {
        uint32_t header = object_type(heap, *word) ? memory_u32(heap.memory, *word - 4) : 0;
        if ((header & HEADER_KIND) != HEADER_INDEX)
            continue;
        struct sync_entry entry = read_sync_entry(heap.memory, table, header & INDEX_BITS);
        uint64_t handle = memory_pointer(heap.memory, entry.sync_block + lock_offset);
        if (entry.object == *word && memory_pointer(heap.memory, handle) == lock->address)
            return *word;
    }
    return 0;
}

char *lock_describe(struct heap heap, struct clr *clr, const struct lock *lock)
{
    if (lock->kind == LOCK_JOIN)
        return xasprintf("the end of thread %d (Thread.Join)", lock->owner);
    if (lock->kind == LOCK_FINALIZERS)
        return xasprintf("the finalizers that thread %d runs (GC.WaitForPendingFinalizers)",
                         lock->owner);
    if (lock->kind == LOCK_MUTEX)
        return xasprintf("the System.Threading.Mutex at 0x%" PRIx64, lock->address);
    if (lock->kind == LOCK_NATIVE)
        return xasprintf("the %s at 0x%" PRIx64,
                         clr->target->is_windows ? "critical section" : "native mutex",
                         lock->address);
    if (lock->kind == LOCK_RUNTIME)
        return xasprintf("a lock inside the runtime");
    uint64_t monitor = lock->kind == LOCK_LOCK ? object_behind_lock(heap, clr, lock) : lock->object;
    uint64_t object = monitor ? monitor : lock->address;
    AUTO(heap_release) char *type = names_type(heap.names, object_type(heap, object));
    const char *part = monitor ? "Monitor of the " : "";
    return xasprintf("the %s%s at 0x%" PRIx64, part, type ? type : "object", object);
}
