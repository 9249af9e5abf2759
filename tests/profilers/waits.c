/* The native half of tests/targets/Harm: system calls that a stop makes fail. */
#include <alloca.h>
#include <errno.h>
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

void repeat_call(const char *name);
const char *describe_calls(void);
void wait_below_alloca(int way, int size);
void exported_waiter(int size);

#define TIMEOUT (&(struct timespec){.tv_nsec = 1000000})
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/* What one thread waits on. No descriptor ever becomes ready, and each has a timeout. */
struct means {
    int poller, empty, full, listener, semaphore;
    aio_context_t transfers;
    sigset_t signals;
    char byte;
    struct iovec vector;
};

static int with_timeouts(int socket)
{
    struct timeval timeout = {.tv_usec = 1000};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    return socket;
}

static void prepare(struct means *means)
{
    int pair[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    means->empty = means->full = with_timeouts(pair[0]);
    while (send(means->full, "", 1, MSG_DONTWAIT) == 1)
        continue;
    means->poller = epoll_create1(0);
    means->listener = with_timeouts(socket(AF_INET, SOCK_STREAM, 0));
    struct sockaddr_in loopback = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (bind(means->listener, (struct sockaddr *)&loopback, sizeof loopback) != 0 ||
        listen(means->listener, 1) != 0 || syscall(SYS_io_setup, 1, &means->transfers) != 0)
        abort();
    means->semaphore = -1;
    means->vector = (struct iovec){&means->byte, 1};
    sigemptyset(&means->signals);
}

static long call_epoll_wait(struct means *means)
{
    return epoll_wait(means->poller, &(struct epoll_event){0}, 1, 1);
}

static long call_epoll_pwait(struct means *means)
{
    return epoll_pwait(means->poller, &(struct epoll_event){0}, 1, 1, &means->signals);
}

/* Its wait is so short that a stop often finds it on its way in. */
static long call_epoll_pwait2(struct means *means)
{
    return syscall(SYS_epoll_pwait2, means->poller, &(struct epoll_event){0}, 1,
                   &(struct timespec){.tv_nsec = 1000}, NULL, 0);
}

static long call_read(struct means *means)
{
    return read(means->empty, &means->byte, 1);
}

static long call_readv(struct means *means)
{
    return readv(means->empty, &means->vector, 1);
}

static long call_recv(struct means *means)
{
    return recv(means->empty, &means->byte, 1, 0);
}

static long call_recvmsg(struct means *means)
{
    return recvmsg(means->empty, &(struct msghdr){.msg_iov = &means->vector, .msg_iovlen = 1}, 0);
}

static long call_recvmmsg(struct means *means)
{
    struct mmsghdr message = {.msg_hdr = {.msg_iov = &means->vector, .msg_iovlen = 1}};
    return recvmmsg(means->empty, &message, 1, 0, NULL);
}

static long call_write(struct means *means)
{
    return write(means->full, "", 1);
}

static long call_send(struct means *means)
{
    return send(means->full, "", 1, 0);
}

static long call_sendmsg(struct means *means)
{
    return sendmsg(means->full, &(struct msghdr){.msg_iov = &means->vector, .msg_iovlen = 1}, 0);
}

/* Nothing accepts, so every connection but the first waits for room in the backlog. */
static long call_connect(struct means *means)
{
    static struct sockaddr_un address = {.sun_family = AF_UNIX};
    static socklen_t size;
    static int client;
    (void)means;
    if (!size) {
        int server = socket(AF_UNIX, SOCK_STREAM, 0);
        size = sizeof address;
        if (bind(server, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
            listen(server, 0) != 0 ||
            getsockname(server, (struct sockaddr *)&address, &size) != 0 ||
            connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, size) != 0)
            abort();
        client = with_timeouts(socket(AF_UNIX, SOCK_STREAM, 0));
    }
    return connect(client, (struct sockaddr *)&address, size);
}

static long call_accept(struct means *means)
{
    return accept(means->listener, NULL, NULL);
}

/* The semaphore outlives the process, so the test gives that an IPC namespace. */
static long call_semtimedop(struct means *means)
{
    if (means->semaphore < 0)
        means->semaphore = semget(IPC_PRIVATE, 1, 0600);
    return semtimedop(means->semaphore, &(struct sembuf){.sem_op = -1}, 1, TIMEOUT);
}

static void *keep_posting(void *means)
{
    while (semctl(((struct means *)means)->semaphore, 0, SETVAL, 1) == 0)
        usleep(1000);
    abort();
}

static long call_semop(struct means *means)
{
    if (means->semaphore < 0) {
        means->semaphore = semget(IPC_PRIVATE, 1, 0600);
        pthread_create(&(pthread_t){0}, NULL, keep_posting, means);
    }
    return semop(means->semaphore, &(struct sembuf){.sem_op = -1}, 1);
}

/* Blocks SIGUSR2, and has it sent to the calling thread every millisecond. */
static void start_signals(sigset_t *blocked)
{
    sigemptyset(blocked);
    sigaddset(blocked, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, blocked, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR2};
    event._sigev_un._tid = gettid();
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){*TIMEOUT, *TIMEOUT}, NULL);
}

static long call_sigwaitinfo(struct means *means)
{
    if (!sigismember(&means->signals, SIGUSR2))
        start_signals(&means->signals);
    return sigwaitinfo(&means->signals, NULL);
}

static long call_sigtimedwait(struct means *means)
{
    return sigtimedwait(&means->signals, NULL, TIMEOUT);
}

static long call_io_getevents(struct means *means)
{
    return syscall(SYS_io_getevents, means->transfers, 1, 1, &(struct io_event){0}, TIMEOUT);
}

static atomic_bool handled;

static void on_signal(int number)
{
    (void)number;
    handled = true;
}

/* SIGUSR2 is let in only during the call, which must fail exactly if its handler has run. */
static long call_signalled(struct means *means)
{
    static bool started;
    if (!started) {
        sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  NULL);
        start_signals(&(sigset_t){0});
        started = true;
    }
    handled = false;
    long result = syscall(SYS_epoll_pwait2, means->poller, &(struct epoll_event){0}, 1,
                          &(struct timespec){.tv_nsec = 50000}, &means->signals, _NSIG / 8);
    errno = EINTR;
    return (result < 0) == handled ? 0 : -1;
}

/* Its timeout is long, so a restart at the wrong moment would show as a wait of twice as long. */
static long call_patient_recv(struct means *means)
{
    struct timeval timeout = {.tv_usec = 400000};
    setsockopt(means->empty, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    return call_recv(means);
}

static struct {
    const char *name;
    long (*call)(struct means *);
    atomic_long made, interrupted, longest_ms;
} calls[] = {
    {.name = "epoll_wait", .call = call_epoll_wait},
    {.name = "epoll_pwait", .call = call_epoll_pwait},
    {.name = "epoll_pwait2", .call = call_epoll_pwait2},
    {.name = "read", .call = call_read},
    {.name = "readv", .call = call_readv},
    {.name = "recv", .call = call_recv},
    {.name = "recvmsg", .call = call_recvmsg},
    {.name = "recvmmsg", .call = call_recvmmsg},
    {.name = "write", .call = call_write},
    {.name = "send", .call = call_send},
    {.name = "sendmsg", .call = call_sendmsg},
    {.name = "accept", .call = call_accept},
    {.name = "connect", .call = call_connect},
    {.name = "semop", .call = call_semop},
    {.name = "semtimedop", .call = call_semtimedop},
    {.name = "sigtimedwait", .call = call_sigtimedwait},
    {.name = "sigwaitinfo", .call = call_sigwaitinfo},
    {.name = "io_getevents", .call = call_io_getevents},
    {.name = "signalled", .call = call_signalled},
    {.name = "patient_recv", .call = call_patient_recv},
};

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

enum { CALL_COUNT = sizeof calls / sizeof *calls };

/* Works for a moment between the calls, so that a sampler has reason to stop the thread. */
void repeat_call(const char *name)
{
    struct means means = {0};
    size_t i = 0;
    while (strcmp(calls[i].name, name) != 0)
        if (++i == CALL_COUNT)
            abort();
    prepare(&means);
    for (unsigned seed = 1;; calls[i].made++) {
        for (int turns = rand_r(&seed) % 20000; turns > 0; turns--)
            rand_r(&seed);
        long start = milliseconds();
        long result = calls[i].call(&means);
        long took = milliseconds() - start;
        if (took > calls[i].longest_ms)
            calls[i].longest_ms = took;
        if (result < 0 && errno == EINTR)
            calls[i].interrupted++;
        else if (result < 0 && errno != EAGAIN)
            abort();
    }
}

/* A JSON array of the calls that were made. */
const char *describe_calls(void)
{
    static char text[CALL_COUNT * 150];
    char *end = text;
    for (size_t i = 0; i < CALL_COUNT; i++)
        if (calls[i].made)
            end +=
                sprintf(end, "%c{\"name\":\"%s\",\"made\":%ld,\"interrupted\":%ld,\"longest\":%ld}",
                        end == text ? '[' : ',', calls[i].name, (long)calls[i].made,
                        (long)calls[i].interrupted, (long)calls[i].longest_ms);
    sprintf(end, end == text ? "[]" : "]");
    return text;
}

/* The size of these frames is not known from their code, and they hold what older ones left. */
#define WAIT_BELOW_ALLOCA(size) epoll_wait(epoll_create1(0), alloca((size_t)(size)), 1, -1)

FRAME static void local_waiter(int size)
{
    WAIT_BELOW_ALLOCA(size);
}

FRAME void exported_waiter(int size)
{
    WAIT_BELOW_ALLOCA(size);
}

FRAME static void leave_old_frames(int depth)
{
    if (depth > 0)
        leave_old_frames(depth - 1);
}

/* Waits in a function that is called: 0 from managed code, 1 directly, 2 through the procedure
 * linkage table, 3 through a pointer. */
FRAME void wait_below_alloca(int way, int size)
{
    void (*volatile pointer)(int) = local_waiter;
    leave_old_frames(20);
    if (way == 1)
        local_waiter(size);
    if (way == 2)
        exported_waiter(size);
    if (way == 3)
        pointer(size);
    WAIT_BELOW_ALLOCA(size);
}
