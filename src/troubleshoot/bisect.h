/* Finds the clients that make a command fail. It runs the command with no profiler, with the empty
 * engine, with each client alone, and with all. From a failing set it then leaves out one client
 * at a time, for as long as the rest still fail. */
#pragma once
#include <jansson.h>
#include <stdint.h>

#include "engine/setup.h"

enum bisect_verdict {
    FAILS_BARE,
    FAILS_WITH_ENGINE,
    FAILS_WITH_CLIENT,
    FAILS_WITH_SET,
    NEVER_FAILS
};

/* Zero it, set the first part, and declare it AUTO(bisection_release). */
struct bisection {
    struct engine_setup setup;
    char **command;
    uint64_t limit_ns, repeats;

    struct suspect *suspects;
    char *logs; /* the folder's absolute path */
    json_t *runs;
    enum bisect_verdict verdict;
    uint64_t culprits; /* a set, with a bit for each suspect */
    bool is_flaky;     /* some set failed only on a repeat */
};

/* Lists the clients of `setup` and of our environment. Fails if there are too many. */
bool bisection_list_suspects(struct bisection *bisection, struct error *err);

/* Keeps each run's output in `folder`, or in a new one if that is NULL. Fails if the command cannot
 * be run, or on Ctrl-C. */
bool bisection_run(struct bisection *bisection, const char *folder, struct error *err);

/* A set's GUIDs as a new array, and its names as a growing text. */
json_t *bisection_guids(const struct bisection *bisection, uint64_t set);
char *bisection_names(const struct bisection *bisection, uint64_t set);

void bisection_release(struct bisection *bisection);
