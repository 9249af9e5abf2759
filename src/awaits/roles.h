/* Reads the framework's objects by the part that they play in async code, and by field name. What
 * it gives may be torn by a GC, so its caller checks afterwards that none has run. */
#pragma once
#include "clr/objects.h"
#include "heap/heap_types.h"

/* A type has the role of its nearest ancestor that has one. */
enum role {
    ROLE_NONE,

    /* Tasks. */
    ROLE_TASK,
    ROLE_BOX,          /* it holds a state machine */
    ROLE_RUNTIME_TASK, /* it holds a list of runtime-async continuations */
    ROLE_DELAY,
    ROLE_SEMAPHORE_WAITER,
    ROLE_WHEN_ALL,
    ROLE_WHEN_ANY,
    ROLE_TIMEOUT, /* of WaitAsync */
    ROLE_UNWRAP,
    ROLE_CONTINUE_WITH,
    ROLE_SOURCE_AS_TASK,
    LAST_TASK_ROLE = ROLE_SOURCE_AS_TASK,

    ROLE_POOLED_BOX,
    ROLE_CONTINUATION, /* of runtime async */

    /* What a task calls when it ends. */
    ROLE_LIST,
    ROLE_DELEGATE,
    ROLE_AWAIT_CALLBACK,
    ROLE_CONTINUE_CALLBACK,
    ROLE_WRAPPER,
    ROLE_EVENT,

    ROLE_STRING,
    ROLE_SOCKET_OPERATION,
    ROLE_CHANNEL_OPERATION,
    ROLE_PIPE,
    ROLE_PERIODIC_TIMER,
    ROLE_REQUEST,
    ROLE_HTTP_POOL,
    ROLE_HTTP_CONNECTION,
    ROLE_DATABASE_POOL,
    ROLE_DATABASE_CONNECTION,
    ROLE_DATABASE_CONNECTOR,
};

static inline bool role_is_task(enum role role)
{
    return role != ROLE_NONE && role <= LAST_TASK_ROLE;
}

struct object_reader {
    struct heap heap; /* through `pages` */
    struct cached_memory pages;
    struct heap_types *types;
    struct tables *tables;
    struct type_role *roles;      /* a hash map */
    struct field_offset *offsets; /* likewise */
    uint64_t roles_met;           /* a bit for each */
    uint32_t task_flags;
};

/* `reader` must not move afterwards. */
void reader_init(struct object_reader *reader, struct heap_types *types, struct names *names,
                 struct tables *tables);
void reader_deinit(struct object_reader *reader);

enum role reader_type_role(struct object_reader *reader, uint64_t method_table);

/* Extends a growing array, by a type's number, to all types that have been met. */
void reader_list_roles(struct object_reader *reader, uint8_t **roles);

/* The MethodTable of an object; 0 for any other value. */
uint64_t reader_type(struct object_reader *reader, uint64_t object);
enum role reader_role(struct object_reader *reader, uint64_t object);

/* `field` must be a literal. It also finds a property's backing field. These give 0 for a null
 * object, or one whose type has no such field. */
uint64_t reader_field(struct object_reader *reader, uint64_t object, const char *field);
uint64_t reader_pointer(struct object_reader *reader, uint64_t object, const char *field);
uint32_t reader_int(struct object_reader *reader, uint64_t object, const char *field);
uint8_t reader_byte(struct object_reader *reader, uint64_t object, const char *field);

/* A heap copy of a string's start; "" for anything else. */
char *reader_text(struct object_reader *reader, uint64_t string);

/* Where an object's fields lie. Only the first few hundred words count. */
struct address_range reader_words(struct object_reader *reader, uint64_t object);

/* The first object of this role that a field of `holder` refers to, or 0. */
uint64_t reader_find_held(struct object_reader *reader, uint64_t holder, enum role role);

enum { TASK_COMPLETED = 0x1600000 };

/* Where any task has its flags, from the object's address. */
uint32_t reader_task_flags_offset(struct object_reader *reader, uint64_t task_type);

bool task_is_pending(struct object_reader *reader, uint64_t task);
