/* One thread, read without stopping or waking it. */
#pragma once
#include "os/process.h"
#include "os/thread_facts.h"

/* Keeps its files open while descriptors last: a read then costs a third. */
struct thread_files {
    const struct process *process;
    pid_t tid;
    int task_folder; /* the caller may lend that of a process_meter, which makes opening quicker */
    int schedstat, syscall, stat, sched;
    struct open_thread *open; /* on Windows, in place of those */
};

struct thread_files thread_files_of(const struct process *process, pid_t tid);
void thread_files_close(struct thread_files *files);

/* Closes what a thread that stays blocked does not need. */
void thread_files_trim(struct thread_files *files);

/* Each of these fails if the thread has ended. */
bool thread_read_times(struct thread_files *files, struct thread_times *times);

/* How often it has given up a CPU because it could not go on; 0 if that is not known. */
uint64_t thread_count_waits(struct thread_files *files);

/* On Linux: when it last got, left or was charged for a CPU, on that CPU's own clock. It is 0 for
 * one that has ended, and also for one that is on its way to another CPU. */
uint64_t thread_read_last_run(struct thread_files *files);

#define THREAD_HAS_NO_CPU UINT32_MAX

struct thread_status {
    char name[64];
    char state;         /* R, S, D, T, t, Z, ... */
    unsigned cpu;       /* threads with the same number cannot both be running */
    uint64_t started;   /* for thread_age_ns */
    uint64_t kernel_ns; /* the part of its CPU time in the kernel, as ticks found it */
};

uint64_t thread_age_ns(const struct thread_status *status);

bool thread_read_status(struct thread_files *files, struct thread_status *status);

/* Also fails without the right to trace the thread. */
bool thread_read_call(struct thread_files *files, struct thread_call *call);

/* Whether the kernel has these files, and lets us read them for this process. */
bool threads_check_access(const struct process *process, struct error *err);
