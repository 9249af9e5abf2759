#include "os/descriptors.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/alloc.h"

enum { RESERVE = 48, MOST = 1 << 16 };

static long highest_kept = 256;
static struct rlimit given;

void descriptors_raise_limit(void)
{
    if (given.rlim_max || getrlimit(RLIMIT_NOFILE, &given) != 0)
        return;
    struct rlimit limit = {MIN(given.rlim_max, MOST), given.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0)
        highest_kept = (long)limit.rlim_cur - RESERVE;
}

void descriptors_restore_limit(void)
{
    if (given.rlim_max)
        setrlimit(RLIMIT_NOFILE, &given);
}

void descriptors_reserve(size_t count)
{
    AUTO(fd_release) int lowest = open("/", O_PATH | O_CLOEXEC);
    int highest = fcntl(lowest, F_DUPFD_CLOEXEC, MIN(lowest + (long)count, highest_kept));
    fd_release(&highest);
}

bool descriptor_may_stay_open(int fd)
{
    return fd < highest_kept;
}
