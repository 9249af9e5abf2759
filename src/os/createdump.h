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
struct createdump_watch {
    pid_t settled; /* no id up to this one is createdump's */
    pid_t seen;    /* the latest id at `seen_at` */
    uint64_t seen_at;
};

struct dumper createdump_look(struct createdump_watch *watch, const struct process *process);
