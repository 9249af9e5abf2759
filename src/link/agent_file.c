#include "link/agent_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/text.h"
#include "util/deflate.h"

/* A gzip file, which ends with the size of what it holds. */
__asm__(".pushsection .rodata\n"
        "packed_agent: .incbin \"" PACKED_AGENT "\"\n"
        "packed_agent_end:\n"
        ".popsection");
extern const uint8_t packed_agent[], packed_agent_end[];

bool agent_file_write(int fd, struct error *err)
{
    size_t packed_size = (uintptr_t)packed_agent_end - (uintptr_t)packed_agent;
    struct cursor trailer = cursor_over(packed_agent + packed_size - 4, 4);
    uint32_t size = cursor_u32(&trailer);
    AUTO(heap_release) uint8_t *library = xrealloc(NULL, size);
    deflate_unpack(DEFLATE_GZIP, packed_agent, packed_size, library, size);
    return (write(fd, library, size) == size && fchmod(fd, 0555) == 0) ||
           error_errno(err, "cannot unpack the agent");
}

bool agent_file_in_memory(struct agent_file *file, struct error *err)
{
    *file = (struct agent_file){.fd = memfd_create("libclrlens.so", MFD_CLOEXEC), .folder = -1};
    file->path = xasprintf("/proc/%d/fd/%d", getpid(), file->fd);
    return agent_file_write(file->fd, err);
}

/* Nobody but root and the process's user may be able to swap the file. */
static bool is_fit(int folder, uid_t user)
{
    struct stat status;
    struct statvfs system;
    return fstat(folder, &status) == 0 && fstatvfs(folder, &system) == 0 &&
           !(system.f_flag & ST_NOEXEC) &&
           (status.st_uid == user || (status.st_uid == 0 && status.st_mode & S_IXOTH)) &&
           (status.st_mode & S_ISVTX || !(status.st_mode & (S_IWGRP | S_IWOTH)));
}

static bool place_in(struct agent_file *file, const struct process *process, const char *folder)
{
    uint64_t random = 0;
    if (!folder || *folder != '/' || getrandom(&random, sizeof random, 0) < 0)
        return false;
    *file = (struct agent_file){xasprintf("%s/libclrlens-%016" PRIx64 ".so", folder, random), -1,
                                process_resolve_path(process, folder)};
    if (is_fit(file->folder, (uid_t)process_status_number(process, "Uid")))
        file->fd = openat(file->folder, path_file_name(file->path),
                          O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    struct error ignored;
    if (file->fd >= 0 && agent_file_write(file->fd, &ignored))
        return true;
    agent_file_release(file);
    return false;
}

bool agent_file_for(struct agent_file *file, const struct process *process, struct error *err)
{
    AUTO(strings_release) char **environment = process_strings(process, "environ");
    const char *folders[] = {
        environment_value(environment, "TMPDIR"), "/tmp", "/var/tmp", "/dev/shm", "/run",
        environment_value(environment, "HOME"),   "/"};
    *file = (struct agent_file){NULL, -1, -1};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (place_in(file, process, folders[i]))
            return true;
    if (!process_in_other_pid_namespace(process) &&
        process_status_number(process, "Uid") == geteuid())
        return agent_file_in_memory(file, err);
    return error_set(err,
                     "there is no folder from which it could load the agent: its TMPDIR, /tmp, "
                     "/var/tmp, /dev/shm, /run, HOME and / are all read-only, noexec or open to "
                     "others. Mount one of them writable and without noexec, or run clrlens inside "
                     "its container as its own user");
}

void agent_file_release(struct agent_file *file)
{
    if (file->fd >= 0 && file->folder >= 0)
        unlinkat(file->folder, path_file_name(file->path), 0);
    fd_release(&file->fd);
    fd_release(&file->folder);
    free(file->path);
    file->path = NULL;
}
