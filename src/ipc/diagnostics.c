#include "ipc/diagnostics.h"

#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "base/utf16.h"
#include "clr/discover.h"
#include "os/diagnostics_port.h"

/* A message is  magic:14 size:2 set:1 command:1 0:2 payload;  its size includes this header. */
static const char magic[14] = "DOTNET_IPC_V1";
enum { HEADER_SIZE = 20, REPLY_SET = 0xff, REPLY_OK = 0 };

bool diagnostics_open(struct diagnostics *diagnostics, const struct process *process,
                      struct error *err)
{
    *diagnostics = (struct diagnostics){process, diagnostics_port_find(process, err)};
    if (diagnostics->port >= 0)
        return true;
    /* These reasons are more certain than what the search for the port has concluded. */
    AUTO(dotnet_process_release) struct dotnet_process facts;
    dotnet_process_read(process->pid, &facts);
    const char *off = facts.diagnostics_off;
    if (!process_alive(process))
        return error_set(err, "it has ended");
    if (off)
        return error_set(err, "it has no diagnostics socket, since it was started with %s=0", off);
    return false;
}

void diagnostics_close(struct diagnostics *diagnostics)
{
    fd_release(&diagnostics->port);
}

uint8_t *diagnostics_message(enum diagnostics_command command, const void *payload, size_t size)
{
    uint8_t *message = NULL;
    bytes_append(&message, magic, sizeof magic);
    bytes_append_uint(&message, HEADER_SIZE + size, 2);
    bytes_append(&message, (uint8_t[]){command >> 8, command & 0xff, 0, 0}, 4);
    bytes_append(&message, payload, size);
    return message;
}

int diagnostics_send(const struct diagnostics *diagnostics, enum diagnostics_command command,
                     const void *payload, size_t size, struct error *err)
{
    if (HEADER_SIZE + size > UINT16_MAX) {
        error_set(err, "the providers and their arguments are too long for one command");
        return -1;
    }
    AUTO(array_release) uint8_t *message = diagnostics_message(command, payload, size);
    return diagnostics_port_send(diagnostics->process, diagnostics->port, message, arrlenu(message),
                                 err);
}

enum reply diagnostics_reply(struct cursor *in, struct cursor *payload, struct error *err)
{
    const uint8_t *start = cursor_bytes(in, sizeof magic);
    uint16_t size = cursor_u16(in);
    uint8_t set = cursor_u8(in), command = cursor_u8(in);
    cursor_u16(in);
    if (in->failed)
        return REPLY_INCOMPLETE;
    if (memcmp(start, magic, sizeof magic) != 0 || size < HEADER_SIZE || set != REPLY_SET) {
        error_set(err, "its diagnostics socket answers in an unknown protocol");
        return REPLY_REFUSED;
    }
    *payload = cursor_take(in, size - HEADER_SIZE);
    if (in->failed)
        return REPLY_INCOMPLETE;
    if (command == REPLY_OK)
        return REPLY_ACCEPTED;
    error_set(err,
              "its runtime refused to start tracing (error 0x%08x): it may be older than .NET 5, "
              "or have 64 tracing sessions already",
              cursor_u32(&(struct cursor[]){*payload}[0]));
    return REPLY_REFUSED;
}

void diagnostics_append_string(uint8_t **payload, const char *text)
{
    AUTO(array_release) uint8_t *units = NULL;
    if (*text)
        bytes_append_utf16(&units, text);
    bytes_append_uint(payload, arrlenu(units) / 2, 4);
    bytes_append(payload, units, arrlenu(units));
}

bool diagnostics_unanswered(const struct diagnostics *diagnostics, uint64_t waited_ns,
                            struct error *err)
{
    if (process_is_stopped(diagnostics->process))
        return error_set(err,
                         "it is stopped, and its runtime cannot answer until it is continued "
                         "(kill -CONT %d) or its debugger lets it go",
                         diagnostics->process->pid);
    return error_set(err,
                     "its runtime did not answer within %s; the usual cause is a GC that is "
                     "stuck waiting for a thread",
                     duration_format(waited_ns).text);
}
