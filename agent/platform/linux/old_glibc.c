/* Functions that glibc 2.28 lacks, and that the agent or the libraries inside it call. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */
int fstat(int fd, struct stat *status)
{
    return (int)syscall(SYS_fstat, fd, status);
}

int stat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

int lstat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

/* Expat salts its hash tables with it. */
void arc4random_buf(void *bytes, size_t size)
{
    (void)!getrandom(bytes, size, GRND_NONBLOCK);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
