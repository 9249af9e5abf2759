/* Decides the state of a thread's samples, one for each interval.
 *
 * A look at a thread is biased: we get a CPU more easily while it has none, and /proc does not
 * tell running from runnable. So the kernel's own accounts decide. CPU time and time queued for a
 * CPU are credits, and an interval is running or runnable when a credit pays for it. The accounts
 * lag by up to a scheduler tick, so intervals may stay open for a while. */
#pragma once
#include <stdbool.h>

#include "capture/record.h"

enum { LEDGER_COPIES = 16 };

struct ledger {
    uint64_t interval_ns;
    bool paced; /* copies come from perf, one for each interval of CPU time */

    uint64_t next_slot; /* the first interval without a sample */
    int64_t cpu_credit, queue_credit;
    uint64_t cpu_unreported;

    uint32_t copies[LEDGER_COPIES]; /* stacks seen on a CPU and not yet used, oldest first */
    unsigned copy_count;
    uint32_t stand_in;     /* for CPU time that comes without a copy; 0 if there is none yet */
    uint32_t active_stack; /* as last seen on a CPU or queued for one, or 0 */
    bool blocked_last;     /* it was seen blocked after that */

    struct sample blocked; /* state, wait and stack as last seen blocked; stack 0 if never */
    uint64_t blocked_slot; /* when that was */

    struct sample run; /* the samples not yet sent; holds the thread's ids */
    struct sink *sink;
};

void ledger_add_time(struct ledger *ledger, uint64_t cpu_ns, uint64_t queued_ns);

/* A stack seen while the thread was not blocked; a copy is one that was seen on a CPU. */
void ledger_add_sighting(struct ledger *ledger, uint32_t stack);
void ledger_add_copy(struct ledger *ledger, uint32_t stack);

/* These deal with the intervals before `end`. */

/* A parked thread has run: all but the intervals that its credits pay for were blocked. */
void ledger_wake(struct ledger *ledger, uint64_t end);

/* Spends what the credits allow. Returns whether any interval is still open. */
bool ledger_spend(struct ledger *ledger, uint64_t end);

/* The thread is blocked as `blocked` says, so its accounts are complete. */
void ledger_settle_blocked(struct ledger *ledger, uint64_t end);

/* The thread is not blocked: closes the intervals that the accounts should have explained. */
void ledger_settle_overdue(struct ledger *ledger, uint64_t end);

/* Closes every interval. `last_resort` is the stack for a thread that was never seen. */
void ledger_settle_all(struct ledger *ledger, uint64_t end, uint32_t last_resort);

/* Leaves the intervals without samples. */
void ledger_skip(struct ledger *ledger, uint64_t end);

/* Whether CPU time has come that no copy explains. */
bool ledger_lacks_copies(const struct ledger *ledger);

/* Sends the open run. */
void ledger_flush(struct ledger *ledger);
