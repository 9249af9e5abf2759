/* Copies of running threads, taken by the kernel each time one has used a period of CPU time.
 * Each watched thread has an event for each CPU, and each CPU has one ring that they share.
 *
 * A thread's event sets a hardware timer at each of its context switches, which in a virtual
 * machine takes microseconds. So while the threads switch often, and given CAP_PERFMON, one event
 * for each CPU copies whatever runs there instead: also threads of other processes, to be ignored.
 */
#pragma once
#include <sys/types.h>

#include "arch/registers.h"
#include "base/error.h"

struct perf;

/* NULL where perf_event_open is denied. */
struct perf *perf_create(uint64_t period_ns, struct error *err);
void perf_destroy(struct perf *perf);

/* Without CAP_PERFMON, periods that end inside the kernel give no copy. */
bool perf_sees_kernel_time(const struct perf *perf);

/* How many copies a CPU can take between two drains. */
uint64_t perf_ring_copies(const struct perf *perf);

/* Starts on a thread. Returns its events as a growing array, or NULL if they cannot be had. */
int *perf_watch(struct perf *perf, pid_t tid);
void perf_unwatch(int **events);

/* Tell it of every context switch of the threads that are sampled. */
void perf_count_switches(struct perf *perf, uint64_t switches);

/* While it does, no thread needs events of its own. perf_drain may change this. */
bool perf_watches_cpus(const struct perf *perf);

typedef void thread_copy_handler(void *context, const struct thread_copy *copy);

/* Hands over every copy taken so far. Returns how many the kernel had to drop. */
uint64_t perf_drain(struct perf *perf, thread_copy_handler *handle, void *context);
