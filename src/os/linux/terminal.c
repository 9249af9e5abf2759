#include "os/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/helper.h"
#include "os/interrupt.h"

/* The alternate screen, no cursor and no wrapping; and the reverse. CAN ends a cut sequence. */
static const char enter_text[] = "\033[?1049h\033[?25l\033[?7l";
static const char leave_text[] = "\030\033[0m\033[?7h\033[?25h\033[?1049l";

enum { LEAVE_WITHIN_MS = 1000, SEQUENCE_WITHIN_MS = 25, RETRY_MS = 50 };

static volatile sig_atomic_t resized, continued, stop_wanted;

static struct modes {
    struct termios usual, raw;
} modes;

/* What the guardian needs in order to give the terminal back. */
struct terminal_state {
    struct modes modes;
    bool held, scrolls;
};

static struct terminal_state state_of(const struct terminal *terminal)
{
    return (struct terminal_state){modes, terminal->held, terminal->scrolls};
}

static void remember(int number)
{
    if (number == SIGWINCH)
        resized = 1;
    else if (number == SIGCONT)
        continued = 1;
    else
        stop_wanted = 1;
}

static short await(int fd, short events, int wait_ms)
{
    struct pollfd wanted = {fd, events, 0};
    poll(&wanted, 1, wait_ms);
    return wanted.revents;
}

/* A shell may have taken the terminal back already; the modes that it has set then stay. */
static void restore(struct terminal_state state)
{
    sigset_t background, before;
    sigemptyset(&background);
    sigaddset(&background, SIGTTOU);
    sigprocmask(SIG_BLOCK, &background, &before);
    struct termios now;
    if (tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == state.modes.raw.c_lflag &&
        now.c_cc[VTIME] == state.modes.raw.c_cc[VTIME])
        tcsetattr(STDIN_FILENO, TCSANOW, &state.modes.usual);
    if (!state.scrolls && await(STDOUT_FILENO, POLLOUT, LEAVE_WITHIN_MS) == POLLOUT)
        (void)!write(STDOUT_FILENO, leave_text, sizeof leave_text - 1);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* It is sent the terminal's state at each change, and acts on the last when we are gone. */
static _Noreturn void guard(int pipe)
{
    helper_detach("lens-terminal");
    struct terminal_state last = {0};
    while (recv(pipe, &last, sizeof last, 0) > 0)
        continue;
    if (last.held)
        restore(last);
    _exit(0);
}

static void set_held(struct terminal *terminal, bool held)
{
    terminal->held = held;
    struct terminal_state state = state_of(terminal);
    send(terminal->guardian_pipe, &state, sizeof state, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool terminal_is_ours(void)
{
    return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

bool terminal_open(struct terminal *terminal, struct error *err)
{
    *terminal = (struct terminal){.guardian_pipe = -1};
    const char *kind = getenv("TERM");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_set(err, "the standard %s is not a terminal",
                         isatty(STDOUT_FILENO) ? "input" : "output");
    if (kind && strcmp(kind, "dumb") == 0)
        return error_set(err, "TERM is 'dumb', a terminal that cannot move its cursor");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno(err, "cannot make a socket pair");
    terminal->guardian = helper_fork();
    if (terminal->guardian == 0) {
        close(ends[1]);
        guard(ends[0]);
    }
    close(ends[0]);
    terminal->guardian_pipe = ends[1];
    return terminal->guardian > 0 || error_errno(err, "cannot start a process");
}

static void release(struct terminal *terminal)
{
    if (terminal->held)
        restore(state_of(terminal));
    set_held(terminal, false);
}

void terminal_close(struct terminal *terminal)
{
    release(terminal);
    fd_release(&terminal->guardian_pipe);
    helper_end(&terminal->guardian);
}

static void measure(struct terminal *terminal)
{
    struct winsize size = {0};
    resized = 0;
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    terminal->rows = size.ws_row ? size.ws_row : 24;
    terminal->columns = size.ws_col ? size.ws_col : 80;
    terminal->blank = true;
}

static bool await_foreground(struct terminal *terminal)
{
    for (pid_t owner; (owner = tcgetpgrp(STDIN_FILENO)) > 0 && owner != getpgrp();) {
        if (interrupt_seen())
            return false;
        raise(SIGTTOU);
        terminal->gone = await(STDIN_FILENO, 0, RETRY_MS) != 0;
    }
    return !interrupt_seen() && !terminal->gone;
}

void terminal_hold(struct terminal *terminal)
{
    if (!await_foreground(terminal))
        return;
    if (!terminal->held)
        tcgetattr(STDIN_FILENO, &modes.usual);
    modes.raw = modes.usual;
    modes.raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.raw.c_iflag &= ~(tcflag_t)IXON;
    /* If we are killed, a shell may read before the guardian acts, and would take an empty read for
     * the end of its input. So reads wait for a byte, and NOFLSH keeps one that poll has seen.
     * VTIME then does nothing but tell these modes from a line editor's. */
    modes.raw.c_lflag |= NOFLSH;
    modes.raw.c_cc[VMIN] = modes.raw.c_cc[VTIME] = 1;
    static const int watched[] = {SIGWINCH, SIGCONT, SIGTSTP};
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        signal(watched[i], remember);
    continued = 0;
    set_held(terminal, true);
    tcsetattr(STDIN_FILENO, TCSANOW, &modes.raw);
    if (!terminal->scrolls)
        terminal_write(terminal, enter_text, sizeof enter_text - 1);
    measure(terminal);
}

bool terminal_suspend_wanted(void)
{
    return stop_wanted;
}

void terminal_suspend(struct terminal *terminal)
{
    release(terminal);
    stop_wanted = 0;
    /* Where a wrapper such as sudo stopped first, `fg` may have come already. */
    signal(SIGTSTP, SIG_DFL);
    if (!continued)
        raise(SIGTSTP);
    terminal_hold(terminal);
}

static void read_typed(struct terminal *terminal, int wait_ms)
{
    short events = await(STDIN_FILENO, POLLIN, wait_ms);
    terminal->gone |= (events & ~POLLIN) != 0;
    ssize_t got = events == POLLIN ? read(STDIN_FILENO, terminal->typed + terminal->typed_count,
                                          sizeof terminal->typed - terminal->typed_count)
                                   : 0;
    terminal->typed_count += (size_t)MAX(got, 0);
}

/* ESC [ or ESC O, parameters, and a final letter or '~'. 0 if what was typed ends before that. */
static size_t sequence_length(const struct terminal *terminal)
{
    const char *typed = terminal->typed;
    if (typed[0] != KEY_ESCAPE || (terminal->typed_count > 1 && typed[1] != '[' && typed[1] != 'O'))
        return 1;
    for (size_t at = 2; at < terminal->typed_count; at++)
        if (typed[at] >= '@')
            return at + 1;
    return 0;
}

static int key_of(const char *typed, size_t length)
{
    static const struct {
        const char *ending;
        enum key key;
    } sequences[] = {
        {"A", KEY_UP},       {"B", KEY_DOWN},       {"C", KEY_RIGHT}, {"D", KEY_LEFT},
        {"5~", KEY_PAGE_UP}, {"6~", KEY_PAGE_DOWN}, {"H", KEY_HOME},  {"1~", KEY_HOME},
        {"7~", KEY_HOME},    {"F", KEY_END},        {"4~", KEY_END},  {"8~", KEY_END},
    };
    if (length == 1 && *typed == '\r')
        return KEY_ENTER;
    if (length == 1)
        return *typed > 0 ? *typed : KEY_OTHER;
    for (size_t i = 0; i < COUNT_OF(sequences); i++)
        if (strlen(sequences[i].ending) == length - 2 &&
            memcmp(sequences[i].ending, typed + 2, length - 2) == 0)
            return (int)sequences[i].key;
    return KEY_OTHER;
}

int terminal_key(struct terminal *terminal, int wait_ms)
{
    /* After SIGSTOP, which we cannot see coming, a shell has had the terminal. */
    if (continued && !stop_wanted)
        terminal_hold(terminal);
    if (resized)
        measure(terminal);
    if (!terminal->typed_count && terminal->held)
        read_typed(terminal, wait_ms);
    if (!terminal->typed_count)
        return KEY_NONE;
    if (!sequence_length(terminal))
        read_typed(terminal, SEQUENCE_WITHIN_MS);
    size_t length = sequence_length(terminal) ? sequence_length(terminal) : terminal->typed_count;
    int key = key_of(terminal->typed, length);
    terminal->typed_count -= length;
    memmove(terminal->typed, terminal->typed + length, terminal->typed_count);
    return key;
}

void terminal_write(struct terminal *terminal, const char *bytes, size_t size)
{
    /* A terminal that has any room takes this much without making us wait. */
    enum { PIECE = 256 };
    while (size && !terminal->gone && !interrupt_seen()) {
        ssize_t sent = await(STDOUT_FILENO, POLLOUT, RETRY_MS)
                           ? write(STDOUT_FILENO, bytes, MIN(size, PIECE))
                           : 0;
        terminal->gone = sent < 0 && errno != EINTR && errno != EAGAIN;
        bytes += MAX(sent, 0);
        size -= (size_t)MAX(sent, 0);
    }
}
