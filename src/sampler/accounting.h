/* Decides the state of a thread's samples, one for each interval.
 *
 * clrlens and the target compete for CPUs, so clrlens tends to run when the thread is not running.
 * Its own observations would therefore undercount running time. Nor does the kernel's state of a
 * thread tell running from runnable. So the kernel's totals of CPU time, and of time queued for a
 * CPU, decide. Each increase of a total becomes a credit. An interval is counted as running or
 * runnable when that credit covers it, and the credit is then reduced. The totals lag by up to a
 * scheduler tick, so an interval may stay open, which is to say undecided, for a while.
 *
 * A running interval takes the oldest copy that is not yet used. Failing that, a recent copy stands
 * in, and failing that the interval is shown as unknown. Where perf is blind to the kernel, the
 * intervals without a copy are those in the kernel, and only a copy from there may stand in.
 *
 * A thread that waits for a CPU is found in a system call too often, because that is where threads
 * lose their CPU. So such copies fill no more intervals than the kernel's total of the thread's
 * time in it allows.
 *
 * Intervals are decided in order, and each only once: `next_slot` never goes back. */
#pragma once
#include <stdbool.h>

#include "capture/record.h"
#include "sampler/stand_in.h"

enum { ACCOUNTING_COPIES = 16 };

enum copy_source {
    COPIES_BY_STOPS,
    COPIES_BY_PERF,      /* one for each interval of CPU time */
    COPIES_BY_USER_PERF, /* likewise, but none for time in the kernel */
};

/* Only a stop tells this. A copy from perf counts as AT_WORK. */
enum copy_place { AT_WORK, IN_FAULT, IN_CALL, QUEUED_IN_CALL };

/* A stack that was seen on a CPU. */
struct cpu_copy {
    uint32_t stack;
    enum copy_place place;
    uint32_t slot; /* the low bits of the interval in which perf took it */
};

struct accounting {
    uint64_t interval_ns;
    enum copy_source source;
    uint32_t unknown_stack;

    uint64_t next_slot; /* the first interval without a sample */
    uint64_t step;      /* intervals between the thread's last two polls */
    int64_t cpu_credit, queue_credit, kernel_credit;
    uint64_t cpu_unreported;
    uint64_t unplaced_from; /* the interval from which CPU time waits no more for a stop, or 0 */

    struct cpu_copy copies[ACCOUNTING_COPIES]; /* not yet used, oldest first */
    unsigned copy_count;
    struct stand_in user, kernel;
    struct cpu_copy latest; /* of those two */
    bool has_few_copies;    /* the caller's: stops will seldom find it */
    struct copy_pool pool;  /* then serves in place of the stand-ins */
    uint32_t active_stack;  /* as last seen on a CPU or queued for one, or 0 */
    bool blocked_last;      /* it was seen blocked after that */

    struct sample blocked; /* state, wait and stack as last seen blocked; stack 0 if never */
    uint64_t blocked_slot; /* when that was */

    struct sample run; /* the samples not yet sent; holds the thread's ids */
    struct sink *sink;
};

void accounting_add_time(struct accounting *accounting, uint64_t cpu_ns, uint64_t queued_ns);

void accounting_add_kernel_time(struct accounting *accounting, uint64_t kernel_ns);

/* A stack seen while the thread was not blocked. */
void accounting_add_sighting(struct accounting *accounting, uint32_t stack);

/* A copy is worth an interval. A stand-in serves only for CPU time that comes without a copy. */
void accounting_add_copy(struct accounting *accounting, struct cpu_copy copy);
void accounting_add_stand_in(struct accounting *accounting, struct cpu_copy copy);

/* These deal with the intervals before `end`. */

/* A parked thread has run: all but the intervals that its credits pay for were blocked. */
void accounting_wake(struct accounting *accounting, uint64_t end);

/* The thread has blocked many times since its last poll. Spreads what the credits pay for over the
 * intervals, with each copy of perf's as near to its time as may be, and its last wait between. */
void accounting_spread(struct accounting *accounting, uint64_t end);

/* Spends what the credits allow. Returns whether any interval is still open. */
bool accounting_spend(struct accounting *accounting, uint64_t end);

/* The thread is blocked as `blocked` says, so its accounts are complete. */
void accounting_settle_blocked(struct accounting *accounting, uint64_t end);

/* The thread is not blocked: closes the intervals that the accounts should have explained. */
void accounting_settle_overdue(struct accounting *accounting, uint64_t end);

/* Closes every interval. */
void accounting_settle_all(struct accounting *accounting, uint64_t end);

/* The thread has ended, at some time since `alive_slot`. Closes only the intervals that it surely
 * lived through, and leaves what is over in `cpu_credit` and `cpu_unreported`. */
void accounting_settle_ended(struct accounting *accounting, uint64_t alive_slot, uint64_t end);

/* Leaves the intervals without samples. */
void accounting_skip(struct accounting *accounting, uint64_t end);

/* Whether CPU time keeps coming without copies, so that its stand-in is due to be replaced. */
bool accounting_wants_stand_in(const struct accounting *accounting);

/* How near CPU time is to being shown as unknown for lack of a copy, in percent. */
unsigned accounting_wear(const struct accounting *accounting);

/* Sends the open run. */
void accounting_flush(struct accounting *accounting);
