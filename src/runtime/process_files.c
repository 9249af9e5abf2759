#include "runtime/process_files.h"

#include <fcntl.h>

static int resolve(const void *process, const char *path)
{
    return process_resolve_path(process, path);
}

/* The link still leads to the running file after a deployment has replaced it. */
static int executable(const void *context)
{
    const struct process *process = context;
    return openat(process->folder, "exe", O_PATH | O_CLOEXEC);
}

struct process_files process_files_of(const struct process *process)
{
    return (struct process_files){resolve, executable, process};
}
