/* The exception that a thread is throwing or handling. The thread must hold still. */
#pragma once
#include "clr/objects.h"
#include "clr/threads.h"

struct last_thrown {
    uint64_t object; /* 0 if there is none */
    /* The runtime has put it there to mark a stack overflow or a fatal error. It was not thrown. */
    bool marks_fatal_error;
};

struct last_thrown thread_last_thrown(struct managed_threads *threads, pid_t tid);

/* A heap text: what was passed to its constructor, cut at 1,024 characters. */
char *exception_message(struct heap heap, uint64_t exception);

uint64_t exception_inner(struct heap heap, uint64_t exception);

/* A growing array: an address within each frame that it has passed, from where it was thrown. */
uint64_t *exception_addresses(struct heap heap, const struct exception_layout *layout,
                              uint64_t exception);
