#include "os/stream.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/clock.h"

enum stream_read stream_read(int stream, void *into, size_t capacity, size_t *size)
{
    ssize_t got = read(stream, into, capacity);
    *size = (size_t)MAX(got, 0);
    if (got > 0)
        return STREAM_DATA;
    return got < 0 && (errno == EAGAIN || errno == EINTR) ? STREAM_EMPTY : STREAM_ENDED;
}

void stream_end(int *stream)
{
    shutdown(*stream, SHUT_RDWR);
    fd_release(stream);
}

enum streams_wait streams_wait(const int *streams, size_t count, uint64_t timeout_ns)
{
    assert(count <= MOST_AWAITED_STREAMS);
    struct pollfd awaited[MOST_AWAITED_STREAMS];
    for (size_t i = 0; i < count; i++)
        awaited[i] = (struct pollfd){streams[i], POLLIN, 0};
    struct timespec timeout = clock_timespec(timeout_ns);
    int ready = ppoll(awaited, count, &timeout, NULL);
    if (ready < 0)
        return STREAMS_INTERRUPTED;
    return ready ? STREAMS_READY : STREAMS_TIMED_OUT;
}
