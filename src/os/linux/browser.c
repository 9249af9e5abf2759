#include "os/browser.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

bool browser_open(const char *path, struct error *err)
{
    AUTO(heap_release) char *absolute = realpath(path, NULL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    pid_t opener;
    char *arguments[] = {"xdg-open", absolute, NULL};
    int failure = posix_spawnp(&opener, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return !failure || error_set(err, "cannot run xdg-open: %s", strerror(failure));
}
