/* The terminal on stdin and stdout, taken over for a full-screen view. A guardian process gives it
 * back if clrlens crashes or is killed. There is one terminal, and so one of these. */
#pragma once
#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

struct terminal {
    bool scrolls; /* set before terminal_hold: only its keys are taken over, and not its screen */
    bool held;
    pid_t guardian;
    int guardian_pipe;
    unsigned rows, columns;
    bool blank; /* what was drawn is gone; whoever draws resets this */
    bool gone;  /* it has hung up */
    char typed[64];
    size_t typed_count;
};

/* Other keys are their ASCII codes. */
enum key {
    KEY_NONE,
    KEY_ENTER = '\n',
    KEY_ESCAPE = '\033',
    KEY_UP = 256,
    KEY_DOWN,
    KEY_LEFT,
    KEY_RIGHT,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_HOME,
    KEY_END,
    KEY_OTHER,
};

/* Whether stdin is a terminal, and we are in its foreground. */
bool terminal_is_ours(void);

/* Checks that there is a terminal and starts the guardian, which keeps a copy of every descriptor
 * that is open by then. Changes nothing on the terminal yet. */
bool terminal_open(struct terminal *terminal, struct error *err);
void terminal_close(struct terminal *terminal);

/* Takes over, once we are in the foreground; gives up if interrupted while waiting for that. */
void terminal_hold(struct terminal *terminal);

/* Whether Ctrl-Z was typed; terminal_suspend then gives the terminal back, stops clrlens, and
 * holds it again after `fg`. */
bool terminal_suspend_wanted(void);
void terminal_suspend(struct terminal *terminal);

/* The next key, or KEY_NONE after `wait_ms` or a signal. Also notes a new size or a hang-up. */
int terminal_key(struct terminal *terminal, int wait_ms);

/* Waits for a terminal that is slow to read, until interrupted. */
void terminal_write(struct terminal *terminal, const char *bytes, size_t size);
