/* Finds createdump, which the runtime forks to write a dump, at a crash or on request. It attaches
 * to each thread with ptrace, and gives up if one of them already has a tracer. */
#pragma once
#include "os/process.h"

struct dumper {
    pid_t pid;    /* 0 if there is none */
    bool certain; /* otherwise it may be a child of vfork, on its way to another program */
    pid_t thread; /* the one that forked it; only createdump_find tells */
};

/* Looks through the children of every thread. A single-file app runs createdump without an exec, so
 * a new child that has not called exec counts too. */
struct dumper createdump_find(const struct process *process);

/* For looking often. It reads only the ids that the kernel has given out since the last look. Zero
 * it to start. */
enum { IDS_IN_FLIGHT = 16 };

struct createdump_watch {
    pid_t seen;  /* the latest id that was looked at */
    pid_t found; /* the createdump of the last look, or 0 */
    /* A process shows a moment after it was given its id, so ids without one are tried again. */
    struct absent_id {
        pid_t id;
        uint64_t until;
    } absent[IDS_IN_FLIGHT];
};

struct dumper createdump_look(struct createdump_watch *watch, const struct process *process);

/* The file that the process would run, as a heap string and as the process sees it. NULL if it
 * runs none, or if that cannot be told. */
char *createdump_path(const struct process *process);
