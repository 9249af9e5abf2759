/* A runtime's diagnostics socket. The protocol is ipc-protocol.md in dotnet/diagnostics: each
 * connection carries one command and its reply. Nothing here waits. */
#pragma once
#include "base/cursor.h"
#include "os/process.h"

struct diagnostics {
    const struct process *process;
    int port; /* from diagnostics_port_find */
};

/* Finds the socket wherever the process has put it. `process` must outlive the result. */
bool diagnostics_open(struct diagnostics *diagnostics, const struct process *process,
                      struct error *err);
void diagnostics_close(struct diagnostics *diagnostics);

/* The command set, then the command. */
enum diagnostics_command {
    COMMAND_STOP_TRACING = 0x0201,
    COMMAND_COLLECT_TRACING_2 = 0x0203,
    COMMAND_COLLECT_TRACING_3,
    COMMAND_ATTACH_PROFILER = 0x0301,
};

/* The bytes of a command, as a growing array. The payload must be under 64 KB. */
uint8_t *diagnostics_message(enum diagnostics_command command, const void *payload, size_t size);

/* Returns a non-blocking connection on which the reply will come, or -1. */
int diagnostics_send(const struct diagnostics *diagnostics, enum diagnostics_command command,
                     const void *payload, size_t size, struct error *err);

enum reply { REPLY_INCOMPLETE, REPLY_ACCEPTED, REPLY_REFUSED };

/* Parses a reply. Sets `payload` to what it carries, and `err` if it is refused. */
enum reply diagnostics_reply(struct cursor *in, struct cursor *payload, struct error *err);

/* Appends a string of a command's payload. */
void diagnostics_append_string(uint8_t **payload, const char *text);

/* Explains why a command has had no answer within `waited_ns`; returns false. */
bool diagnostics_unanswered(const struct diagnostics *diagnostics, uint64_t waited_ns,
                            struct error *err);
