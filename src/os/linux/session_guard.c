#include "os/session_guard.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/clock.h"
#include "os/diagnostics_port.h"
#include "os/helper.h"
#include "os/pages.h"

#define LONGEST_SILENCE (2 * SECOND)

enum { CHECK_PERIOD_MS = 500 };

/* The stream and the port travel as SCM_RIGHTS. */
typedef int passed_files[2];

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(passed_files))];
};

/* One guard serves the whole program. */
static int guard = -1;
static _Atomic uint64_t *reassured_at;

static bool receive(int connection, struct guarded_session *session)
{
    union rights rights;
    struct msghdr message = {.msg_iov = &(struct iovec){session, sizeof *session},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    if (recvmsg(connection, &message, 0) <= 0)
        return false;
    passed_files files = {-1, -1};
    if (message.msg_controllen)
        memcpy(files, CMSG_DATA(&rights.header), rights.header.cmsg_len - CMSG_LEN(0));
    session->stream = files[0];
    session->port = files[1];
    return true;
}

/* Ends the session if its reader is dead or has fallen silent. False once the session is over. */
static bool check_session(const struct guarded_session *session, bool orphaned)
{
    struct pollfd stream = {session->stream, POLLIN, 0};
    poll(&stream, 1, 0);
    /* The id of a session that has ended may by now be that of another client's. */
    if (stream.fd < 0 || stream.revents & POLLHUP)
        return false;
    if (!orphaned && (!stream.revents || clock_now() < *reassured_at + LONGEST_SILENCE))
        return true;
    struct process target = {.pid = session->pid, .folder = -1};
    struct error ignored;
    /* In this order, since a stream that is ended in good order stands for a clean exit. */
    shutdown(stream.fd, SHUT_RDWR);
    close(diagnostics_port_send(&target, session->port, session->stop_command,
                                session->stop_command_size, &ignored));
    return false;
}

static _Noreturn void become_guard(int connection)
{
    helper_detach("clrlens-guard");
    dup2(connection, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);

    struct guarded_session *sessions = NULL, session;
    for (bool orphaned = false; !orphaned;) {
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, CHECK_PERIOD_MS) > 0) {
            orphaned = !receive(STDIN_FILENO, &session);
            if (!orphaned)
                arrput(sessions, session);
        }
        for (size_t i = arrlenu(sessions); i-- > 0;) {
            if (check_session(&sessions[i], orphaned))
                continue;
            close(sessions[i].stream);
            close(sessions[i].port);
            arrdel(sessions, i);
        }
    }
    _exit(0);
}

/* The guard is no child of ours, so that nothing here has to wait for it. */
static void start_guard(void)
{
    int ends[2];
    void *shared = pages_reserve_shared(sizeof *reassured_at);
    if (!shared || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    reassured_at = shared;
    session_guard_reassure();
    pid_t parent = helper_fork();
    if (parent == 0) {
        close(ends[0]);
        if (fork() == 0)
            become_guard(ends[1]);
        _exit(0);
    }
    if (parent > 0)
        waitpid(parent, NULL, 0);
    close(ends[1]);
    guard = ends[0];
}

void session_guard_add(const struct guarded_session *session)
{
    if (guard < 0)
        start_guard();
    struct guarded_session guarded = *session;
    passed_files files = {session->stream, session->port};
    union rights rights = {.bytes = {0}};
    rights.header = (struct cmsghdr){CMSG_LEN(sizeof files), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), files, sizeof files);
    struct msghdr message = {.msg_iov = &(struct iovec){&guarded, sizeof guarded},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    sendmsg(guard, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void session_guard_reassure(void)
{
    if (reassured_at)
        *reassured_at = clock_now();
}
