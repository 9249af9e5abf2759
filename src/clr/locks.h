/* What a blocked thread is waiting to get, and which thread has it. */
#pragma once
#include "clr/monitor_wait.h"
#include "clr/objects.h"
#include "clr/threads.h"

enum lock_kind {
    LOCK_NONE,
    LOCK_MONITOR,
    LOCK_LOCK,       /* System.Threading.Lock */
    LOCK_READING,    /* ReaderWriterLockSlim */
    LOCK_WRITING,    /* the same, for writing or upgradeable reading */
    LOCK_LEGACY,     /* ReaderWriterLock */
    LOCK_MUTEX,      /* the wait is for a handle, which may prove to be a Mutex */
    LOCK_NATIVE,     /* a pthread mutex, or a CRITICAL_SECTION */
    LOCK_RUNTIME,    /* one of the runtime's own, as for a static constructor or a compilation */
    LOCK_JOIN,       /* the "lock" is a thread, which holds it until it ends */
    LOCK_TASK,       /* likewise the thread that runs what a task waits for */
    LOCK_FINALIZERS, /* likewise the finalizer thread, until it has run them all */
};

/* Whether the wait is for a thread itself, and not for something that the thread holds. */
static inline bool lock_is_thread(enum lock_kind kind)
{
    return kind == LOCK_JOIN || kind == LOCK_TASK || kind == LOCK_FINALIZERS;
}

/* Where to find what a thread waits for. */
struct lock_clues {
    enum lock_kind kind;
    struct address_range frames; /* the part of the stack that tells which lock */
    uint64_t futex;              /* on which the thread sleeps, or its critical section; or 0 */
    uint64_t sync_block;         /* of a Monitor, from lock_monitor_wait */
};

struct lock {
    enum lock_kind kind;
    uint64_t address;            /* tells it from others: a sync block, an object, or a Thread */
    uint64_t object;             /* that of a sync block */
    struct address_range frames; /* in which the waiter waits */
    pid_t owner;                 /* 0 if no live thread is known to hold it */
    uint32_t readers;            /* how many hold a ReaderWriterLockSlim for reading */
    bool is_owner_reader;        /* `owner` is one of them */
    bool abandoned;              /* its owner ended without releasing it */
};

/* `stack` is the part of the thread's stack that is in use, and `memory` may be a copy of it. */
struct monitor_wait lock_monitor_wait(struct managed_threads *threads, pid_t tid,
                                      struct memory *memory, struct address_range stack);

/* Reads the lock for which a thread waits. False if it cannot be told for certain. `threads` must
 * have been listed lately. */
bool lock_read(struct heap heap, struct managed_threads *threads, pid_t tid,
               struct lock_clues clues, struct lock *lock);

/* Whether a thread holds a ReaderWriterLockSlim for reading. Only the thread's own data says so. */
bool lock_has_reader(struct heap heap, struct managed_threads *threads, const struct lock *lock,
                     pid_t tid);

/* A heap text such as "the Monitor of Shop.Cart at 0x7f00c0de" or "the end of thread 12". */
char *lock_describe(struct heap heap, struct clr *clr, const struct lock *lock);
