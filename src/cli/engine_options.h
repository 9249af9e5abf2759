/* The options that `run`, `env` and `bisect` share: which clients the engine is to load. */
#pragma once
#include "cli/cli.h"
#include "engine/setup.h"

/* Rows for a table whose request has a struct engine_setup at this offset. */
// clang-format off
#define ENGINE_OPTIONS(at)                                                                         \
    {OPERAND, NULL, (at), .parse = refuse_operand},                                                \
    {"plugin", "FILE.config", (at), parse_plugin,                                                  \
     .help = "load the plug-ins of this configuration; may be repeated"},                          \
    {"profiler", "{CLSID}=PATH", (at), parse_profiler,                                             \
     .help = "host this profiler, unmodified; may be repeated"},                                   \
    POLICY_OPTION(at)

#define POLICY_OPTION(at)                                                                          \
    {"policy", "FILE", (at), parse_policy,                                                         \
     .help = "the policy, in place of /etc/clrlens/policy.json"}
// clang-format on

argument_parser refuse_operand, parse_plugin, parse_profiler, parse_policy;

/* Warns of what the engine will skip, as far as that can be told from outside. */
void engine_options_warn(const struct engine_setup *setup);

/* The one that is named, by the option or by the environment, or else the default. */
const char *engine_options_policy(const struct engine_setup *setup);
