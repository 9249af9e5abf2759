/* The runtime's own record of the threads that run managed code. */
#pragma once
#include "clr/clr.h"

struct managed_thread {
    uint64_t address; /* of the runtime's Thread */
    pid_t tid;        /* as our /proc shows it */
};

struct join_event {
    uint64_t key; /* the event's address */
    pid_t value;  /* the thread whose end sets it */
};

struct managed_threads {
    struct clr *clr;
    struct thread_layout layout;
    uint32_t store_holder;      /* an offset; LAYOUT_NONE once it has proved wrong */
    uint64_t store;             /* 0 if it could not be found */
    struct managed_thread *all; /* by tid, as last listed */
    bool whole;                 /* that listing met every thread that the store counts */
    uint32_t listed_count;      /* by the store, at that listing */
    uint64_t listed_at;
    struct thread_key *keys;
    struct tid_pair *outer_tids; /* for a target in another PID namespace */
    bool other_namespace;
    uint64_t sync_table_global;     /* 0 until a sync block has shown which it is */
    struct join_event *join_events; /* a hash map, which locks.c fills once for each listing */
    bool join_events_listed;
    uint32_t finalizer_os_id; /* 0 until the layout has been found to fit */
    unsigned object_searches; /* for the offset `object`, which the DAC does not give */
    uint64_t next_listing, next_check;
};

/* Where the layout does not fit the process, there are no threads and no GC is ever seen. */
void managed_threads_init(struct managed_threads *threads, struct clr *clr);
void managed_threads_deinit(struct managed_threads *threads);

/* Whether the layout has been found to fit. */
bool managed_threads_readable(struct managed_threads *threads);

/* Lists them afresh. */
void managed_threads_list(struct managed_threads *threads);

/* Whether the last listing still holds, given that no thread has started or ended after `time`. */
bool managed_threads_are_current(struct managed_threads *threads, uint64_t time);

/* The address of a thread's Thread, or 0. Lists them afresh if need be, though not too often. */
uint64_t managed_thread_address(struct managed_threads *threads, pid_t tid);

/* The pointer at `offset` in that Thread, or 0. */
uint64_t managed_thread_member(struct managed_threads *threads, pid_t tid, uint32_t offset);

/* These search the last listing, and return 0 if there is no such thread. */
pid_t managed_thread_by_id(const struct managed_threads *threads, uint32_t managed_id);
pid_t managed_thread_by_address(const struct managed_threads *threads, uint64_t address);
pid_t managed_thread_by_os_id(struct managed_threads *threads, uint32_t id_in_target);

/* Whether it is in cooperative mode, in which a GC must wait for it. */
bool managed_thread_cooperative(struct managed_threads *threads, uint64_t address);

/* Whether it is in a sleep, a Join or a wait that it has asked for: ThreadState.WaitSleepJoin. */
bool managed_thread_asked_to_wait(struct managed_threads *threads, pid_t tid);

/* 0 if it is not known. */
pid_t managed_threads_finalizer(struct managed_threads *threads);

/* A value that changes whenever the thread allocates; 0 if it cannot be read. */
uint64_t managed_thread_allocation_mark(struct managed_threads *threads, pid_t tid);

/* To suspend a thread, the runtime replaces the return address in some stack slot with its own.
 * Gives the address that was in `slot`, or 0. */
uint64_t managed_thread_hijacked_return(struct managed_threads *threads, pid_t tid, uint64_t slot);

/* The id, inside the target, of the thread that is suspending managed code or keeping it
 * suspended; 0 if none is. */
uint32_t managed_threads_suspender(struct managed_threads *threads);
