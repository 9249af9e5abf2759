/* Decides the state of a thread's samples, one for each interval.
 *
 * clrlens and the target compete for CPUs, so clrlens tends to run when the thread is not running.
 * Its own observations would therefore undercount running time. Nor does the kernel's state of a
 * thread tell running from runnable. So the kernel's totals of CPU time, and of time queued for a
 * CPU, decide. Each increase of a total becomes a credit. An interval is counted as running or
 * runnable when that credit covers it, and the credit is then reduced. The totals lag by up to a
 * scheduler tick, so an interval may stay open, which is to say undecided, for a while.
 *
 * Intervals are decided in order, and each only once: `next_slot` never goes back. */
#pragma once
#include <stdbool.h>

#include "capture/record.h"

enum { ACCOUNTING_COPIES = 16 };

struct accounting {
    uint64_t interval_ns;
    bool paced; /* copies come from perf, one for each interval of CPU time */

    uint64_t next_slot; /* the first interval without a sample */
    int64_t cpu_credit, queue_credit;
    uint64_t cpu_unreported;

    uint32_t copies[ACCOUNTING_COPIES]; /* stacks seen on a CPU and not yet used, oldest first */
    unsigned copy_count;
    uint32_t stand_in;     /* for CPU time that comes without a copy; 0 if there is none yet */
    uint32_t active_stack; /* as last seen on a CPU or queued for one, or 0 */
    bool blocked_last;     /* it was seen blocked after that */

    struct sample blocked; /* state, wait and stack as last seen blocked; stack 0 if never */
    uint64_t blocked_slot; /* when that was */

    struct sample run; /* the samples not yet sent; holds the thread's ids */
    struct sink *sink;
};

void accounting_add_time(struct accounting *accounting, uint64_t cpu_ns, uint64_t queued_ns);

/* A stack seen while the thread was not blocked; a copy is one that was seen on a CPU. */
void accounting_add_sighting(struct accounting *accounting, uint32_t stack);
void accounting_add_copy(struct accounting *accounting, uint32_t stack);

/* These deal with the intervals before `end`. */

/* A parked thread has run: all but the intervals that its credits pay for were blocked. */
void accounting_wake(struct accounting *accounting, uint64_t end);

/* Spends what the credits allow. Returns whether any interval is still open. */
bool accounting_spend(struct accounting *accounting, uint64_t end);

/* The thread is blocked as `blocked` says, so its accounts are complete. */
void accounting_settle_blocked(struct accounting *accounting, uint64_t end);

/* The thread is not blocked: closes the intervals that the accounts should have explained. */
void accounting_settle_overdue(struct accounting *accounting, uint64_t end);

/* Closes every interval. `last_resort` is the stack for a thread that was never seen. */
void accounting_settle_all(struct accounting *accounting, uint64_t end, uint32_t last_resort);

/* Leaves the intervals without samples. */
void accounting_skip(struct accounting *accounting, uint64_t end);

/* Whether CPU time has come that no copy explains. */
bool accounting_lacks_copies(const struct accounting *accounting);

/* Sends the open run. */
void accounting_flush(struct accounting *accounting);
