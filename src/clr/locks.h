/* What a blocked thread is waiting to get, and which thread has it. */
#pragma once
#include "clr/objects.h"
#include "clr/threads.h"

enum lock_kind {
    LOCK_NONE,
    LOCK_MONITOR,
    LOCK_LOCK,    /* System.Threading.Lock */
    LOCK_READING, /* ReaderWriterLockSlim */
    LOCK_WRITING, /* the same, for writing or upgradeable reading */
    LOCK_JOIN,    /* the "lock" is a thread, which holds it until it ends */
};

struct lock {
    enum lock_kind kind;
    uint64_t address;            /* tells it from others: a sync block, an object, or a Thread */
    uint64_t object;             /* that of a sync block */
    struct address_range frames; /* in which the waiter waits */
    pid_t owner;                 /* 0 if no live thread is known to hold it */
    uint32_t readers;            /* how many hold a ReaderWriterLockSlim for reading */
    bool abandoned;              /* its owner ended without releasing it */
};

/* The sync block of the Monitor that a thread is trying to enter, or 0. `stack` is the part of the
 * thread's stack that is in use. */
uint64_t lock_awaited_monitor(struct managed_threads *threads, pid_t tid,
                              struct address_range stack);

/* Reads the lock of that kind for which a thread waits in the frames that lie in `frames`. False
 * if it cannot be told for certain. `threads` must have been listed lately. */
bool lock_read(struct heap heap, struct managed_threads *threads, pid_t tid, enum lock_kind kind,
               struct address_range frames, struct lock *lock);

/* A heap text such as "the Monitor of Shop.Cart at 0x7f00c0de" or "the end of thread 12". */
char *lock_describe(struct heap heap, struct clr *clr, const struct lock *lock);
