/* Which assembly a .NET host was started to run. */
#pragma once
#include "target/target.h"

/* The length of `name` without an assembly's extension. */
size_t assembly_stem_length(const char *name);

/* The file name of the assembly in `dotnet [exec] [OPTION]... App.dll`; NULL if `command` is one of
 * the SDK's. The first `skipped` words are not the host's own arguments. */
const char *entry_assembly_in_command(char *const *command, size_t skipped);

/* A heap copy of the file name that the build wrote into an application's own executable, of which
 * `part` is some mapping; NULL if there is none. */
char *entry_assembly_in_apphost(struct memory *memory, const struct maps *maps,
                                const struct mapping *part);
