/* What one look at a heap found pending: chains of async methods, and the requests in flight.
 * Fields marked `string` and `stack` are ids in the tables of whoever asked for the look. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* What the innermost method of a chain waits for. */
enum awaited_kind {
    AWAITED_OTHER,
    AWAITED_TIMER,
    AWAITED_CHANNEL,
    AWAITED_PIPE, /* in a request, this is the client */
    AWAITED_SOCKET,
    AWAITED_SEMAPHORE,
    AWAITED_POOL,
    AWAITED_SOURCE, /* a task that some code must complete */
    AWAITED_TURN,   /* it is ready, and waits to be given a thread */
    AWAITED_THREAD, /* it runs */
};

#define NO_AWAIT UINT32_MAX

/* Equal chains. */
struct await_group {
    uint32_t count;
    uint32_t stack; /* stack: the innermost method is its leaf; each has the line of its await */
    enum awaited_kind kind;
    uint32_t type;     /* string: "System.Threading.SemaphoreSlim" */
    uint32_t detail;   /* string: "a socket to 10.0.0.7:5432" */
    uint32_t requests; /* how many have it as their chain */
    uint32_t pool;     /* for AWAITED_POOL, an index into `pools` */
};

struct request_in_flight {
    uint64_t key; /* tells it from others, from look to look */
    uint64_t age_ns;
    uint32_t method, path, route, trace_id; /* string */
    uint32_t await;                         /* an index into `groups`, or NO_AWAIT */
    uint32_t tid;                           /* of the thread that it occupies, or 0 */
    bool has_age, age_at_least;
    bool is_stream;  /* it is meant to last: a WebSocket, server-sent events, a gRPC stream */
    bool has_stayed; /* the look before found it in the same chain */
};

/* A thread that blocks on a task. */
struct task_wait {
    uint32_t tid;
    uint32_t thread_stack; /* stack: where it blocked */
    uint32_t await;        /* an index into `groups` */
    uint32_t runner;       /* the thread that runs the chain's innermost method, or 0 */
    bool is_one_of;        /* some other task, or a timeout, could end the wait too */
    bool has_stayed;
};

struct pool_holder {
    uint32_t await; /* an index into `groups` */
    uint32_t count;
};

/* A pool of connections that has none to spare. */
struct exhausted_pool {
    uint32_t name; /* string: "the HTTP pool for api.example:443" */
    uint32_t size;
    uint32_t last_command;       /* string: that of most of its connections, or 0 */
    struct pool_holder *holders; /* the chains that use its connections, the most frequent first */
};

/* All arrays are growing arrays. Zero it to start. */
struct awaits {
    uint64_t time;                      /* of the monotonic clock; 0 if there was no look */
    struct await_group *groups;         /* those of requests first, and then by count */
    struct request_in_flight *requests; /* the oldest first */
    struct task_wait *task_waits;       /* by tid */
    struct exhausted_pool *pools;
    uint64_t skipped_bytes, skipped_chains;
};

void awaits_deinit(struct awaits *awaits);

/* NULL if that thread blocks on no task that was found. */
const struct task_wait *awaits_task_wait(const struct awaits *awaits, uint32_t tid);
