/* SOCK_SEQPACKET sockets of the abstract namespace, for clrlens and the agent alike. */
#pragma once
#include <stdbool.h>
#include <sys/socket.h>

/* These return a non-blocking socket, or -1 with errno set. */
int socket_listen(const char *name);
int socket_connect(const char *name);
int socket_accept(int listener);

/* Its pid is 0 and its user nobody's if they cannot be told. */
struct ucred socket_peer(int connection);

/* One message, with a descriptor unless `passed` is -1. Never waits, and raises no signal. */
bool socket_send(int connection, const void *message, size_t size, int passed);

/* The size of the next message; 0 if the other end has closed; -1 if none comes in time. `passed`
 * may be NULL; otherwise it gets the message's descriptor, or -1. */
ssize_t socket_receive(int connection, void *message, size_t capacity, int *passed, int wait_ms);
