/* What triggers remember of one recorded process. Times are of the monotonic clock. */
#pragma once
#include "os/exit_watch.h"

struct subject {
    struct process process;
    bool recorded; /* the recorder still has it */

    clockid_t cpu_clock;
    uint64_t cpu_ns, cpu_read_at;

    uint64_t gc_resumed_at; /* the end of the latest pause that the runtime has told of */
    uint32_t last_deadlock; /* the id of the latest finding that fired */

    char *last_exception; /* "Type: message" */
    uint64_t thrown_at;

    struct exit_watch exit;
    uint64_t ended_at, dropped_at;
    bool status_known, stream_ended_cleanly;
    int status;
};

/* False if it is gone already. */
bool subject_open(struct subject *subject, pid_t pid);
void subject_close(struct subject *subject);

/* Notices its end, and how it came. Call it often: the status may be there only briefly. */
void subject_check_end(struct subject *subject);

/* Once it has ended: a heap text that gives the cause, or NULL if the end is known to be clean. */
char *subject_describe_crash(const struct subject *subject);
