/* Keeps the memory of a crashed process readable for a moment, so that the cause can be read.
 *
 * A process is not traced while it lives: that would lock out debuggers and its own crash dump.
 * Instead a helper watches a file. On every way out that it knows of, the .NET runtime removes
 * its diagnostics socket, some hundred microseconds before the process ends. The helper then seizes
 * the threads without stopping them, and passes their signals on. If a signal kills the process,
 * each thread stops inside the kernel's exit, where it can never run again but still has its
 * memory. There they stay until they are released, half a second at most. Any other exit is let
 * through at once.
 *
 * The helper races the dying process, but each thread needs a CPU to die on, and the helper is
 * ahead of them in the queue. */
#pragma once
#include "arch/registers.h"
#include "os/process.h"
#include "os/signals.h"

struct exit_holder;
struct exit_hold;

/* NULL, with the reason, where ptrace or inotify cannot be had. The helper keeps a copy of the heap
 * as it is now, so call this while that is small. */
struct exit_holder *exit_holder_create(struct error *err);
void exit_holder_destroy(struct exit_holder *holder);

/* Starts the helper again if it has ended. Call it before reading the holds. */
void exit_holder_poll(struct exit_holder *holder);

/* `port` is from diagnostics_port_find, and stays the caller's. Unless `may_seize`, the socket's
 * removal is only reported. NULL on failure. */
struct exit_hold *exit_hold_open(struct exit_holder *holder, const struct process *process,
                                 int port, bool may_seize, struct error *err);
void exit_hold_close(struct exit_holder *holder, struct exit_hold *hold);

struct held_exit {
    int status; /* as waitpid will give it */
    pid_t tid;  /* the thread that took the fatal signal; 0 if it is not known */
    struct registers registers;
    struct taken_signal
        signal; /* only its number, if the thread was seized after it took the signal */
};

/* True while the process is held. */
bool exit_hold_take(const struct exit_hold *hold, struct held_exit *held);

/* False if the time had run out, so that what was read may be incomplete. */
bool exit_hold_release(struct exit_hold *hold);

/* Whether the socket has been removed. */
bool exit_hold_saw_removal(const struct exit_hold *hold);

/* True once the helper has seen the process exit, in whatever way. */
bool exit_hold_status(const struct exit_hold *hold, int *status);
