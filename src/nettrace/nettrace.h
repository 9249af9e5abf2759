/* Decodes nettrace 4 to 6 as it arrives, from a file or a socket, in pieces of any size.
 * Events of one thread come in order; those of different threads need not. */
#pragma once
#include "base/cursor.h"
#include "base/error.h"
#include "base/intern.h"

struct nettrace_info {
    uint32_t version; /* 0 until the header has been read */
    uint32_t pid, cpu_count, pointer_size;
    uint64_t start_utc_ns, start_ticks, ticks_per_second;
    uint64_t sampling_interval_ns; /* as the writer intended; 0 if it does not say */
};

struct event_type {
    char *provider, *name; /* the runtime's own events have no name */
    uint32_t id;
    uint32_t level; /* this and the next two: only before version 6 */
    uint64_t keywords;
    uint8_t *fields; /* their description, as a growing array; payload.c reads it */
    uint32_t tag;    /* the listener's; 0 at first */

    struct payload_step *plan; /* this and the next two are payload.c's */
    bool planned;
    bool
        fields_vary; /* a later runtime may have added some, and an earlier one may lack the last */
};

struct event_stack {
    uint32_t offset, size;
    uint32_t tag; /* the listener's; 0 at first */
};

/* Valid during the call that it is passed to. */
struct nettrace_event {
    struct event_type *type;
    uint64_t time_ns; /* from the trace's start */
    uint32_t pid, tid;
    const char *thread_name; /* or NULL */
    bool sorted;             /* no event that follows is earlier */
    const uint8_t *activity; /* 16 bytes that a Start shares with its Stop; NULL or zeros if none */
    struct cursor payload;
    struct event_stack *stack; /* NULL if it has none */
    struct cursor addresses;   /* of the stack, leaf first, each of pointer_size bytes */
};

struct nettrace_listener {
    void (*on_event)(struct nettrace_listener *self, const struct nettrace_event *event);
};

struct nettrace {
    struct nettrace_listener *listener;
    struct nettrace_info info;
    bool ended;              /* its writer has finished it */
    uint32_t blocks_skipped; /* as damaged */
    uint64_t events_lost;    /* dropped by the writer, or in skipped blocks */

    bool expects_version_3;
    uint32_t stream_version;
    bool searching; /* for the next block, after damage */
    uint64_t offset;
    uint8_t *pending;
    struct interner type_ids, thread_ids, stack_ids;   /* index the arrays below */
    uint32_t latest_type, latest_thread, latest_stack; /* as indexes */
    struct event_type *types;
    struct event_thread *threads;
    struct event_stack *stacks;
    uint8_t *stack_bytes;
    size_t description_bytes;
};

/* Whether these first bytes of a file are, or were cut from, a nettrace header. */
bool nettrace_recognise(const uint8_t *data, size_t size);

void nettrace_init(struct nettrace *trace, struct nettrace_listener *listener);

/* After nettrace_init: the stream is of version 3, which has no magic to be recognised by. Its
 * events are in time order, and it does not tell of those that were dropped. */
void nettrace_expect_version_3(struct nettrace *trace);

void nettrace_deinit(struct nettrace *trace);

/* Fails only on a header that is damaged or of a version which this release does not read. */
bool nettrace_feed(struct nettrace *trace, const uint8_t *data, size_t size, struct error *err);
