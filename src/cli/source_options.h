/* The options that `record` and `watch` share: what to follow, and how closely. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "cli/cli.h"
#include "events/event_wants.h"
#include "os/disk.h"

struct source_options {
    const char *target; /* NULL if the command is what is recorded */
    char **command;     /* NULL if there is none */
    bool all, keep;
    uint64_t interval_ns, delay_ns;
    uint64_t max_disk;
    struct event_wants wants;
    bool events_chosen; /* with --event */
    bool spares_target; /* does without the runtime's own sampler, which is costly */
};

struct source_options source_options_default(void);
void source_options_deinit(struct source_options *options);

enum { OPTION_INTERVAL = 256, OPTION_EVENT, OPTION_ALL, OPTION_KEEP, OPTION_MAX_DISK, OPTION_OWN };

/* Entries for a command's table of options. Its own values begin at OPTION_OWN. */
// clang-format off
#define SOURCE_OPTIONS                                                                             \
    {"interval", required_argument, NULL, OPTION_INTERVAL},                                        \
    {"event", required_argument, NULL, OPTION_EVENT},                                              \
    {"max-disk", required_argument, NULL, OPTION_MAX_DISK},                                        \
    {"all", no_argument, NULL, OPTION_ALL},                                                        \
    {"keep", no_argument, NULL, OPTION_KEEP}
// clang-format on

#define SHORTEST_INTERVAL (100 * MICROSECOND)

/* Takes what option_next gave, if the command has no use for it. */
bool source_options_take(struct source_options *options, int option, struct error *err);

/* After OPTION_END: takes the command, and checks the whole. */
bool source_options_finish(struct source_options *options, int argc, char **argv,
                           struct error *err);

/* Parses `optarg` as the value of --max-disk: a size, or "none" for NO_DISK_LIMIT. */
bool option_max_disk(uint64_t *bytes, struct error *err);

/* Parses `optarg` as the value of the option `name`. */
bool option_duration(const char *name, uint64_t least, uint64_t *ns, struct error *err);
