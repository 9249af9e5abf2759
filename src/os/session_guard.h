/* A small process that ends our sessions when we cannot.
 *
 * A runtime notices that its client is gone only when it next has an event to send. And one whose
 * client has stopped reading cannot exit, since it first waits for its events to be sent. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { LONGEST_STOP_COMMAND = 32 };

struct guarded_session {
    pid_t pid;
    int stream, port;                           /* the guard gets copies of them */
    uint8_t stop_command[LONGEST_STOP_COMMAND]; /* what it is to send to that port */
    size_t stop_command_size;
};

/* Has the guard end this session if we die, or if we leave its events unread for two seconds
 * without calling session_guard_reassure. Starts the guard if need be. */
void session_guard_add(const struct guarded_session *session);

void session_guard_reassure(void);
