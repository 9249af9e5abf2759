/* The command line and the environment of a dumped process. */
#pragma once
#include "target/core_file.h"

/* Both give NULL if the dump lacks them. Release with strings_release. */
char **core_command(struct core_file *core);
char **core_environment(struct core_file *core);
