/* Tells which thread works with an object, from the references on the threads' stacks. */
#pragma once
#include "base/memory.h"
#include "capture/tables.h"

/* A thread that is not idle. */
struct busy_thread {
    uint32_t tid;
    uint32_t stack;             /* as last seen */
    struct address_range words; /* the part of its stack that is in use, or more */
    struct address_range wait;  /* the frames in which it blocks on a task, if it does */
};

struct stack_words {
    struct memory *memory;
    const struct tables *tables;
    struct address_range heap;   /* all objects lie within it */
    struct busy_thread *threads; /* a growing array */
    struct stack_word *words;    /* likewise, by value */
    bool is_read;
};

/* Call it after a GC. */
void stack_words_forget(struct stack_words *index);
void stack_words_deinit(struct stack_words *index);

/* These give a tid, or 0 if no one thread stands out. */
uint32_t stack_words_waiter(struct stack_words *index, uint64_t event);

/* Among the threads that have a method on their stacks whose name, in the source or in metadata,
 * begins so. */
uint32_t stack_words_user(struct stack_words *index, uint64_t object, const char *method);
