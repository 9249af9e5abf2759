/* Decides when a session must be replaced, and joins the new one to the old.
 *
 * A runtime keeps about 700 bytes for each thread that has written to a session. In a nettrace
 * session it loses track of them when the thread ends, and never frees them. In a session of the
 * older version 3 it keeps them in a list, which it searches for each event and frees at the end.
 * So where threads come and go, sessions of version 3 follow each other, with an overlap.
 *
 * A thread also counts 100 KB against the session's buffer for its first event of each batch,
 * though it touches little of that. So a session has a roomy buffer, until a flood of events
 * threatens to fill that in earnest.
 *
 * Times here are by clock_now. */
#pragma once
#include "nettrace/nettrace.h"
#include "os/process.h"

enum { ROOMY_BUFFER_MB = 64 };

/* What one session holds in the target, as far as its events tell. Zero it to start. */
struct session_load {
    struct event_writer *writers; /* a hash map by thread id */
    size_t writers_compared, ended_writers;
    uint64_t searches; /* the entries of that list that the runtime has visited */

    /* For each buffer that was in use at the latest event: when its contents reached us. */
    uint64_t *first_buffers, *further_buffers;
    size_t unbuffered_bytes;
    size_t most_further_buffers, most_buffers;

    uint64_t stopped_at; /* set it to when the session was asked to end */
    enum { ORDER_UNKNOWN, WRITTEN_FIRST, WRITTEN_SECOND } order; /* against the next session */
};

void session_load_deinit(struct session_load *load);

/* `overlaps` says that the next session has been asked for, and may have this event too. */
void session_load_add(struct session_load *load, const struct nettrace_event *event,
                      uint64_t written_at, uint64_t arrived_at, bool overlaps);

/* Whether many of the threads that wrote have ended. */
bool session_load_is_churning(struct session_load *load, const struct process *process);

/* Whether the buffers may have been full since the last call. The runtime counts neither the events
 * that it drops from a session of version 3, nor those of a thread that never got a buffer. */
bool session_load_take_overflow(struct session_load *load, uint32_t buffer_mb);

/* Whether the list of a session of version 3 has come to cost too much. */
bool session_load_is_costly(const struct session_load *load);

/* Whether the events themselves have ever needed this much room. */
bool session_load_exceeds(const struct session_load *load, uint32_t buffer_mb);

/* Whether an event of the next session is one that this session, which has ended, had too. Ask in
 * the order of each thread's events. */
bool session_load_had(struct session_load *load, const struct nettrace_event *event,
                      uint64_t written_at);
