/* One look for pending chains and requests, in short steps. */
#pragma once
#include "awaits/chains.h"
#include "awaits/requests.h"
#include "heap/heap_walk.h"

/* An object to be read. */
struct await_start {
    uint64_t address;
    enum heap_age age;
    bool is_request;
};

struct aged_request {
    struct found_request found;
    enum heap_age age;
};

struct await_look {
    struct heap_walk walk;
    struct object_reader reader;
    struct chain_reader chain_reader;
    uint8_t *roles; /* by a type's number */

    struct await_start *queue; /* still to be read, from `next` on */
    size_t next;
    size_t streak; /* starts that were read since the last failure */
    unsigned tries;
    struct gc_counts counts; /* for which what is read holds */
    enum heap_age moved;     /* by the GCs between the walk's counts and those */
    bool has_counts, is_walked;
    uint64_t began;

    /* What was found. These are growing arrays. */
    struct await_chain *chains;
    struct aged_request *requests;
    struct await_start *telling; /* the starts that led to a request or a thread */
    uint64_t skipped_chains;
};

/* NULL on failure. It takes `threads`, a growing array. The others must outlive it. */
struct await_look *await_look_start(struct managed_threads *managed, struct names *names,
                                    struct tables *tables, struct busy_thread *threads,
                                    struct error *err);
void await_look_release(struct await_look **pointer);

/* For a look that has not begun: takes what an earlier one has learnt of types, which is most of
 * the work on a small heap. `earlier` is then only fit to be released. */
void await_look_learn_from(struct await_look *look, struct await_look *earlier);

enum look_state { LOOK_GOES_ON, LOOK_WAITS, LOOK_DONE };

/* After LOOK_WAITS, a GC is running. */
enum look_state await_look_step(struct await_look *look);

/* For a finished look: gives back its buffers. It can still be repeated, and learnt from. */
void await_look_shed(struct await_look *look);

/* Makes a finished look read its requests and blocked threads again, which takes no walk. False if
 * a GC has moved them. Requests that have come since are not found. It takes `threads`. */
bool await_look_repeat(struct await_look *look, struct busy_thread *threads);
