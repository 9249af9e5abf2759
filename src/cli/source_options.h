/* The options that `record`, `watch` and `flow` share: which processes to follow, and how closely.
 */
#pragma once
#include "cli/cli.h"
#include "recorder/supervisor.h"

/* Rows for a table whose request has a struct selection at this offset. */
// clang-format off
#define SELECTION_OPTIONS(at)                                                                      \
    {OPERAND, "TARGET", (at) + offsetof(struct selection, target), .parse = parse_only_operand},   \
    {"all", NULL, (at) + offsetof(struct selection, all),                                          \
     .help = "take every process of that name, also those that start later"},                      \
    {"keep", NULL, (at) + offsetof(struct selection, keep),                                        \
     .help = "go on after COMMAND has ended"}
// clang-format on

/* Checks a selection that has been parsed, together with its command. */
bool selection_check(const struct selection *selection, struct error *err);

/* Its `wants` need event_wants_deinit. */
struct supervisor_options supervisor_options_default(void);
bool supervisor_options_check(const struct supervisor_options *options, struct error *err);

/* Into a uint64_t: a duration no shorter than the shortest interval. */
argument_parser parse_interval;

/* Into a growing array of struct trigger. */
argument_parser parse_trigger;

#define DEFAULT_HOLD (3 * SECOND)

/* Into a struct supervisor_options. */
argument_parser parse_event;
