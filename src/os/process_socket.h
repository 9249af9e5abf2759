/* Reaches a socket of wire/socket.h in another process, which may be in a container. */
#pragma once
#include "os/process.h"

/* A text that tells the process's space of ids from those of other containers. */
bool process_pid_namespace(const struct process *process, char *name, size_t size);

/* As socket_connect, for a name as the process sees it. errno is EPERM if we may not enter its
 * container, and ECONNREFUSED if nothing listens. */
int process_socket_connect(const struct process *process, const char *name);

/* Whether the other end of a connection runs as our own user. */
bool process_socket_is_of_own_user(int connection);
