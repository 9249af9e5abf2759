/* Keeps createdump from attaching to a process while we have stopped one of its threads.
 *
 * A thread can have one tracer, and createdump gives up at the first thread that has another.
 * Looking for createdump before a stop is not enough: on a busy machine a stop can outlast
 * createdump's whole start. So createdump is made to wait until the stops have ended.
 *
 * Where it can, the guard takes a write lease on createdump's file. The kernel refuses the lease
 * while the program runs, and makes an exec of it wait while the lease is held. That excludes a
 * collision however the processes are scheduled. A lease needs the file's owner or CAP_LEASE, and
 * a single-file app has no such file. The guard then looks for createdump before each stop and
 * often during it, and pauses it with ptrace.
 *
 * Only the tracer's child uses this. It blocks SIGIO, which a lease raises. The kernel ends both
 * kinds of wait if that child dies. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* One guard for each process. Zero it to start. */
struct dump_guards {
    struct dump_guard *all;
};

/* Call these around each stop. If the first gives false, createdump is starting or running, and
 * the stop must not be made. */
bool dump_guards_enter(struct dump_guards *guards, pid_t pid);
void dump_guards_leave(struct dump_guards *guards, pid_t pid);

/* Lets createdump go on where no stop is left, and looks for it where there is no lease. Returns
 * the nanoseconds within which it must be called again, or UINT64_MAX. */
uint64_t dump_guards_update(struct dump_guards *guards);

/* Whether `pid` is a createdump that must stay in the ptrace stop that it has just reported. If
 * so, the guard detaches from it later, and passes on `signal`. */
bool dump_guards_keep_stopped(struct dump_guards *guards, pid_t pid, int signal);
