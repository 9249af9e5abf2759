#include "os/cgroup.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

struct cgroup_files {
    const char *listed_as; /* in /proc/PID/cgroup */
    const char *root, *limit, *events;
    const char *anonymous; /* a line of memory.stat */
};

/* A machine that mounts both has the controller in the older one. */
static const struct cgroup_files versions[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.oom_control",
     "total_rss "},
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.events", "anon "},
};

/* The number on the first line that begins with `label`; -1 if there is none. */
static int64_t read_number(const char *folder, const char *name, const char *label)
{
    AUTO(heap_release) char *path = xasprintf("%s/%s", folder, name);
    AUTO(file_release) FILE *file = fopen(path, "re");
    for (char line[128]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, label, strlen(label)) == 0)
            return strtoll(line + strlen(label), NULL, 10);
    return -1;
}

static char *listed_group(const struct process *process, const struct cgroup_files *files)
{
    AUTO(array_release) char *listing = process_read_file(process, "cgroup");
    const char *group = listing ? strstr(listing, files->listed_as) : NULL;
    if (!group)
        return NULL;
    group += strlen(files->listed_as);
    return xasprintf("%.*s", (int)strcspn(group, "\n"), group);
}

static bool is_our_group(const char *group, const struct cgroup_files *files)
{
    AUTO(process_close) struct process self;
    process_open(&self, getpid());
    AUTO(heap_release) char *own = listed_group(&self, files);
    return own && strcmp(own, group) == 0;
}

struct memory_cgroup memory_cgroup_of(const struct process *process)
{
    for (const struct cgroup_files *files = versions; files < versions + COUNT_OF(versions);
         files++) {
        AUTO(heap_release) char *group = listed_group(process, files);
        if (!group)
            continue;
        /* A container sees its own cgroup as the root, and so can we, through its files. */
        AUTO(heap_release) char *direct = xasprintf("%s%s", files->root, group);
        if (!strstr(group, "/..") && access(direct, F_OK) == 0)
            return (struct memory_cgroup){xstrdup(direct), files};
        if (is_our_group(group, files))
            return (struct memory_cgroup){xstrdup(files->root), files};
        return (struct memory_cgroup){xasprintf("/proc/%d/root%s", process->pid, files->root),
                                      files};
    }
    return (struct memory_cgroup){0};
}

void memory_cgroup_release(struct memory_cgroup *cgroup)
{
    free(cgroup->folder);
}

struct memory_allowance memory_cgroup_allowance(const struct memory_cgroup *cgroup)
{
    /* The older version spells "no limit" as a number just under 2^63. */
    const int64_t unlimited = INT64_C(1) << 62;
    struct memory_allowance least = {.left = UINT64_MAX};
    if (!cgroup->folder)
        return least;
    const struct cgroup_files *files = cgroup->files;
    AUTO(heap_release) char *folder = xstrdup(cgroup->folder);
    for (; strstr(folder, files->root); *strrchr(folder, '/') = 0) {
        int64_t limit = read_number(folder, files->limit, "");
        if (limit <= 0 || limit >= unlimited)
            continue;
        int64_t taken = MAX(read_number(folder, "memory.stat", files->anonymous), 0);
        least.left = MIN(least.left, (uint64_t)MAX(limit - taken, 0));
        if (!least.limit || (uint64_t)limit < least.limit)
            least.limit = (uint64_t)limit;
    }
    return least;
}

int64_t memory_cgroup_oom_kills(const struct memory_cgroup *cgroup)
{
    return cgroup->folder ? read_number(cgroup->folder, cgroup->files->events, "oom_kill ") : -1;
}

int64_t host_oom_kills(void)
{
    return read_number("/proc", "vmstat", "oom_kill ");
}
