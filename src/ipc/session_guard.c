#include "ipc/session_guard.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/clock.h"

#define LONGEST_SILENCE (2 * SECOND)

enum { CHECK_PERIOD_MS = 500 };

struct guarded {
    uint64_t id;
    pid_t pid;
    int files[2]; /* the stream and the socket's file, which travel as SCM_RIGHTS */
};

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof((struct guarded){0}.files))];
};

/* One guard serves the whole program. */
static int guard = -1;
static _Atomic uint64_t *reassured_at;

static bool receive(int connection, struct guarded *session)
{
    union rights rights;
    struct msghdr message = {.msg_iov = &(struct iovec){session, sizeof *session},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    if (recvmsg(connection, &message, 0) <= 0)
        return false;
    memset(session->files, -1, sizeof session->files);
    if (message.msg_controllen)
        memcpy(session->files, CMSG_DATA(&rights.header), rights.header.cmsg_len - CMSG_LEN(0));
    return true;
}

/* False once the session is over. */
static bool tend(const struct guarded *session, bool orphaned)
{
    struct pollfd stream = {session->files[0], POLLIN, 0};
    poll(&stream, 1, 0);
    /* The id of a session that has ended may by now be that of another client's. */
    if (stream.fd < 0 || stream.revents & POLLHUP)
        return false;
    if (!orphaned && (!stream.revents || clock_now() < *reassured_at + LONGEST_SILENCE))
        return true;
    struct diagnostics diagnostics = {&(struct process){.pid = session->pid, .folder = -1},
                                      session->files[1]};
    struct error ignored;
    /* In this order, since a stream that is ended in good order stands for a clean exit. */
    shutdown(stream.fd, SHUT_RDWR);
    close(diagnostics_send(&diagnostics, COMMAND_STOP_TRACING, &session->id, sizeof session->id,
                           &ignored));
    return false;
}

static _Noreturn void become_guard(int connection)
{
    setsid();
    prctl(PR_SET_NAME, "clrlens-guard");
    /* A service manager sends SIGTERM to all of our processes at once. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dup2(connection, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);

    struct guarded *sessions = NULL, session;
    for (bool orphaned = false; !orphaned;) {
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, CHECK_PERIOD_MS) > 0) {
            orphaned = !receive(STDIN_FILENO, &session);
            if (!orphaned)
                arrput(sessions, session);
        }
        for (size_t i = arrlenu(sessions); i-- > 0;) {
            if (tend(&sessions[i], orphaned))
                continue;
            close(sessions[i].files[0]);
            close(sessions[i].files[1]);
            arrdel(sessions, i);
        }
    }
    _exit(0);
}

/* The guard is no child of ours, so that nothing here has to wait for it. */
static void start_guard(void)
{
    int ends[2];
    void *shared =
        mmap(NULL, sizeof *reassured_at, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    reassured_at = shared;
    session_guard_reassure();
    pid_t parent = fork();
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

void session_guard_add(const struct event_session *session)
{
    if (guard < 0)
        start_guard();
    struct guarded guarded = {session->id,
                              session->diagnostics->process->pid,
                              {session->stream, session->diagnostics->socket_file}};
    union rights rights = {.bytes = {0}};
    rights.header = (struct cmsghdr){CMSG_LEN(sizeof guarded.files), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), guarded.files, sizeof guarded.files);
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
