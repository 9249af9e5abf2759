/* The suspended methods that a box or a runtime-async task stands for. */
#pragma once
#include "awaits/roles.h"

struct async_frame {
    uint32_t frame;
    uint64_t holder; /* the object that has its variables */
};

enum async_state {
    ASYNC_IDLE, /* it has ended, or is an iterator between two items, or cannot be read */
    ASYNC_RUNNING,
    ASYNC_SUSPENDED,
    ASYNC_OPAQUE, /* a state machine of an unknown make, which is taken to be suspended */
};

struct async_method {
    enum async_state state;
    bool hides_awaiter; /* `awaited` is then no more than a pending task that it holds */
    uint64_t awaited;   /* 0 if its awaiter holds no object */
    uint64_t identity;  /* the object that its own waiter awaits */
    uint64_t waiter;    /* what it calls when it ends */
};

struct async_methods {
    struct object_reader *reader;
    struct clr *clr;
    struct known_machine *machines; /* hash maps */
    struct known_frame *frames;
};

void async_methods_deinit(struct async_methods *methods);

static inline bool role_has_methods(enum role role)
{
    return role == ROLE_BOX || role == ROLE_POOLED_BOX || role == ROLE_RUNTIME_TASK;
}

/* For an object of such a role. Unless `frames` is NULL, it appends to that growing array, the
 * innermost first. */
struct async_method async_method_read(struct async_methods *methods, uint64_t object,
                                      struct async_frame **frames);

bool is_async_iterator(struct async_methods *methods, uint64_t object);
