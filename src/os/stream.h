/* Connections that carry bytes and never block, such as one to a runtime's diagnostics port. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum stream_read { STREAM_DATA, STREAM_EMPTY, STREAM_ENDED };

/* Takes what has arrived, up to `capacity` bytes. `*size` is 0 unless it gives STREAM_DATA. A
 * connection that has broken counts as ended. */
enum stream_read stream_read(int stream, void *into, size_t capacity, size_t *size);

/* Ends the connection for every process that shares it, closes it, and sets `*stream` to -1. */
void stream_end(int *stream);

enum { MOST_AWAITED_STREAMS = 16 };

enum streams_wait { STREAMS_READY, STREAMS_TIMED_OUT, STREAMS_INTERRUPTED };

/* Waits until one of the streams has data or has ended. Those that are -1 are passed over. */
enum streams_wait streams_wait(const int *streams, size_t count, uint64_t timeout_ns);
