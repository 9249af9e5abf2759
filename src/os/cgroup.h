/* What the kernel's memory and CPU controllers allow a process, in either version of cgroups. */
#pragma once
#include "os/process.h"

struct memory_cgroup {
    char *folder; /* NULL if the process's cgroup cannot be seen from here */
    const struct cgroup_files *files;
};

struct memory_cgroup memory_cgroup_of(const struct process *process);
void memory_cgroup_release(struct memory_cgroup *cgroup);

struct memory_allowance {
    uint64_t limit; /* 0 if there is none */
    uint64_t left;  /* what is not taken by memory that cannot be reclaimed */
};

/* The least of the cgroup's and of those that hold it. */
struct memory_allowance memory_cgroup_allowance(const struct memory_cgroup *cgroup);

/* How many processes the kernel has killed for lack of memory; -1 if it does not say. */
int64_t memory_cgroup_oom_kills(const struct memory_cgroup *cgroup);
int64_t host_oom_kills(void);

struct cpu_quota {
    uint64_t group; /* tells it from the quotas of other cgroups */
    uint64_t quota_ns, period_ns;
    uint64_t throttled_periods;
    uint64_t throttled_ns; /* summed over the CPUs */
};

/* A growing array: the quota of the process's cgroup and of each that holds it, if they have one.
 */
struct cpu_quota *cpu_quotas_of(const struct process *process);

/* The same for a cgroup's folder in either version. Its `quota_ns` is 0 if there is none. */
struct cpu_quota cpu_quota_in(const char *folder);
