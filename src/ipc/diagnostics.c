#include "ipc/diagnostics.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "base/utf16.h"
#include "clr/discover.h"

/* A message is  magic:14 size:2 set:1 command:1 0:2 payload;  its size includes this header. */
static const char magic[14] = "DOTNET_IPC_V1";
enum { HEADER_SIZE = 20, REPLY_SET = 0xff, REPLY_OK = 0 };

enum { LONGEST_SOCKET_PATH = sizeof((struct sockaddr_un){0}.sun_path) - 1 };

/* How far a process's time namespace has moved its boot, in the ticks of /proc/PID/stat. */
static int64_t boot_offset(const struct process *process)
{
    AUTO(array_release) char *offsets = process_read_file(process, "timens_offsets");
    char *at = offsets ? strstr(offsets, "boottime") : NULL;
    int64_t seconds = at ? strtoll(at + strlen("boottime"), &at, 10) : 0,
            ticks = sysconf(_SC_CLK_TCK);
    return at ? seconds * ticks + strtoll(at, NULL, 10) * ticks / (int64_t)SECOND : 0;
}

static uint64_t start_time_as_seen_by(const struct process *process)
{
    AUTO(process_close) struct process self;
    process_open(&self, getpid());
    return process_stat_number(process, STAT_START_TIME) +
           (uint64_t)(boot_offset(process) - boot_offset(&self));
}

/* The path that the runtime wanted for its socket. */
static char *socket_path(const struct process *process, char *const *environment)
{
    const char *folder = environment_value(environment, "TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    return xasprintf("%s%sdotnet-diagnostic-%d-%" PRIu64 "-socket", folder,
                     folder[strlen(folder) - 1] == '/' ? "" : "/",
                     process_inner_tid(process, process->pid), start_time_as_seen_by(process));
}

static int open_socket_file(const struct process *process, const char *path)
{
    char folder[PATH_MAX] = "";
    if (*path != '/' && readlinkat(process->folder, "cwd", folder, sizeof folder - 1) < 0)
        return -1;
    /* The runtime cuts a path that does not fit a socket's address. */
    AUTO(heap_release) char *full = xasprintf("%s/%.*s", folder, LONGEST_SOCKET_PATH, path);
    int fd = process_resolve_path(process, full);
    /* Its root may be closed to us although it is ours too. The peer is checked in any case. */
    return fd < 0 && errno == EACCES ? open(full, O_PATH | O_NOFOLLOW | O_CLOEXEC) : fd;
}

static bool not_permitted(const struct process *process, struct error *err)
{
    AUTO(heap_release) char *user = user_name((uid_t)process_status_number(process, "Uid"));
    return error_set(err, "its diagnostics socket is open only to its own user (%s) and to root",
                     user);
}

bool diagnostics_open(struct diagnostics *diagnostics, const struct process *process,
                      struct error *err)
{
    AUTO(strings_release) char **environment = process_strings(process, "environ");
    AUTO(heap_release) char *path = socket_path(process, environment);
    *diagnostics = (struct diagnostics){process, open_socket_file(process, path)};
    bool denied = diagnostics->socket_file < 0 && errno == EACCES;
    struct stat status;
    if (fstat(diagnostics->socket_file, &status) == 0 && S_ISSOCK(status.st_mode))
        return true;
    diagnostics_close(diagnostics);
    AUTO(dotnet_process_release) struct dotnet_process facts;
    dotnet_process_read(process->pid, &facts);
    const char *off = facts.diagnostics_off;
    if (!process_alive(process))
        return error_set(err, "it has ended");
    if (off)
        return error_set(err, "it has no diagnostics socket, since it was started with %s=0", off);
    if (strlen(path) > LONGEST_SOCKET_PATH)
        return error_set(err,
                         "it has no diagnostics socket, since its TMPDIR is too long for a "
                         "socket's path of %d bytes; start it with a shorter one",
                         LONGEST_SOCKET_PATH);
    if (denied || (!environment && geteuid() && geteuid() != process_status_number(process, "Uid")))
        return not_permitted(process, err);
    return error_set(err,
                     "it has no diagnostics socket at %s: the file was removed, the folder is "
                     "read-only, or its runtimeconfig.json switches diagnostics off",
                     path);
}

void diagnostics_close(struct diagnostics *diagnostics)
{
    fd_release(&diagnostics->socket_file);
}

static bool connect_to_target(const struct diagnostics *diagnostics, int connection,
                              struct error *err)
{
    /* This name fits an address however long the real one is from outside. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d",
             diagnostics->socket_file);
    if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof address) != 0) {
        if (errno == EACCES)
            return not_permitted(diagnostics->process, err);
        if (errno == EAGAIN)
            return error_set(err, "its diagnostics socket has too many unanswered connections");
        return error_errno(err, "cannot connect to its diagnostics socket");
    }
    struct ucred peer = {0};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    if (peer.pid != diagnostics->process->pid)
        return error_set(err, "another process (%d) listens in place of its diagnostics socket",
                         peer.pid);
    return true;
}

int diagnostics_send(const struct diagnostics *diagnostics, enum diagnostics_command command,
                     const void *payload, size_t size, struct error *err)
{
    if (HEADER_SIZE + size > UINT16_MAX) {
        error_set(err, "the providers and their arguments are too long for one command");
        return -1;
    }
    AUTO(array_release) uint8_t *message = NULL;
    bytes_append(&message, magic, sizeof magic);
    bytes_append_uint(&message, HEADER_SIZE + size, 2);
    bytes_append(&message, (uint8_t[]){command >> 8, command & 0xff, 0, 0}, 4);
    bytes_append(&message, payload, size);

    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool sent = connect_to_target(diagnostics, connection, err) &&
                (send(connection, message, arrlenu(message), MSG_NOSIGNAL) == arrlen(message) ||
                 error_errno(err, "cannot write to its diagnostics socket"));
    if (!sent)
        fd_release(&connection);
    return connection;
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
    AUTO(array_release) char *status = process_read_file(diagnostics->process, "status");
    if (status && strcasestr(status, "\nState:\tt"))
        return error_set(err,
                         "it is stopped, and its runtime cannot answer until it is continued "
                         "(kill -CONT %d) or its debugger lets it go",
                         diagnostics->process->pid);
    return error_set(err,
                     "its runtime did not answer within %s; the usual cause is a GC that is "
                     "stuck waiting for a thread",
                     duration_format(waited_ns).text);
}
