/* A small process that ends our sessions when we cannot.
 *
 * A runtime notices that its client is gone only when it next has an event to send. And one whose
 * client has stopped reading cannot exit, since it first waits for its events to be sent. */
#pragma once
#include "ipc/event_session.h"

/* Has the guard end this accepted session if we die, or leave its events unread for two seconds
 * without calling session_guard_reassure. Starts the guard if need be. */
void session_guard_add(const struct event_session *session);

void session_guard_reassure(void);
