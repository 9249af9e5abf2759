/* The memory that exit_hold.c, in clrlens, shares with exit_tracer.c, in the helper.
 *
 * The usual path of a hold is WAITING, SEIZED, HELD, RELEASED and OVER. The parent opens it as
 * WAITING, and the helper takes each later step, except that either side may release it. Steps that
 * can race use hold_advance, so that only one side wins. The helper describes the crash before it
 * sets HELD, and the parent reads that only while the state is HELD. The parent resets the helper's
 * part only when no helper runs, or when the hold is OVER. */
#pragma once
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "arch/registers.h"

enum { MOST_HOLDS = 1024 };

enum hold_state {
    HOLD_OVER,
    HOLD_WAITING,  /* for the removal of the socket */
    HOLD_SEIZED,   /* the threads are traced, and run on */
    HOLD_HELD,     /* they have stopped in their exit */
    HOLD_RELEASED, /* the parent has read what it wants */
};

/* The parent fills the first part, and the helper the second. */
struct exit_hold {
    atomic_int state;
    pid_t pid;
    uint64_t start_time; /* tells it from a later process with its id */
    int port, watch;
    bool may_seize;
    bool is_init;   /* the first process of its PID namespace */
    bool is_closed; /* it is free once the helper is done with it */

    atomic_bool saw_removal, has_status;
    uint64_t deadline;
    unsigned running; /* threads that were seized, and have neither stopped in exit nor ended */
    bool has_crashed, knows_dumper;
    pid_t signalled; /* the thread that last took a signal of a crash */
    int status;
    pid_t tid; /* of the crashing thread, whose registers and signal follow */
    struct registers registers;
    siginfo_t signal;
};

struct hold_table {
    atomic_size_t used;
    struct exit_hold holds[MOST_HOLDS];
};

#define EACH_HOLD(hold, table)                                                                     \
    for (struct exit_hold *hold = (table)->holds; hold < (table)->holds + (table)->used; hold++)

static inline bool hold_advance(struct exit_hold *hold, int from, int to)
{
    return atomic_compare_exchange_strong(&hold->state, &from, to);
}

static inline bool hold_is_traced(const struct exit_hold *hold)
{
    int state = hold->state;
    return state == HOLD_SEIZED || state == HOLD_HELD || state == HOLD_RELEASED;
}
