#include "os/descriptors.h"

#include <sys/param.h>
#include <sys/resource.h>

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

bool descriptor_may_stay_open(int fd)
{
    return fd < highest_kept;
}
