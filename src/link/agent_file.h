/* The agent's library, which the executable carries. */
#pragma once
#include "os/library_file.h"

/* Into an empty file, which anyone may then read. */
bool agent_file_write(int fd, struct error *err);

/* In our memory, for processes of our own user that can see our process. */
bool agent_file_in_memory(struct library_file *file, struct error *err);

/* In a folder from which the process can load it; failing that, in our memory. */
bool agent_file_for(struct library_file *file, const struct process *process, struct error *err);
