/* A forked child that traces a target on our behalf. It is outside the terminal's job control and
 * dies with us, and the kernel lets go of a dead tracer's threads. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

struct helper {
    int stops;        /* readable when a traced thread has stopped or ended */
    timer_t watchdog; /* kills the helper when it expires */
};

/* Call it in the child, just after fork. It closes all descriptors but `kept`, and exits if the
 * parent has gone already. */
struct helper helper_begin(const char *name, pid_t parent, const int *kept, size_t kept_count);

/* The helper is killed unless it calls this again within `ns`; 0 lifts that. */
void helper_set_watchdog(const struct helper *helper, uint64_t ns);

/* For the parent: kills and collects the helper, if there is one, and sets `*pid` to 0. */
void helper_end(pid_t *pid);
