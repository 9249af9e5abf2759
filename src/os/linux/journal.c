#include "os/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/child.h"
#include "os/clock.h"

#define RESTART_PERIOD (2 * SECOND)

enum { PROBE_PATIENCE_MS = 10000 };

struct journal {
    struct line_sink entries; /* takes journalctl's lines */
    struct line_sink *messages;
    struct child child;
    int pipe; /* -1 while journalctl is not running */
    struct lines lines;
    uint64_t since_utc_us, next_start;
};

static void stop_reader(struct journal *journal)
{
    if (journal->pipe < 0)
        return;
    fd_release(&journal->pipe);
    kill(journal->child.pid, SIGKILL);
    waitpid(journal->child.pid, NULL, 0);
    lines_deinit(&journal->lines);
}

static bool start_reader(struct journal *journal, char *const *command, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, "cannot run journalctl");
    AUTO(fd_release) int output = ends[1];
    struct child_setup setup = {.output = output, .is_helper = true};
    if (!child_start_with(&journal->child, command, &setup, err)) {
        close(ends[0]);
        return false;
    }
    journal->pipe = ends[0];
    fcntl(journal->pipe, F_SETFL, O_NONBLOCK);
    return true;
}

/* With --since, nothing is missed while journalctl starts. */
static bool start_following(struct journal *journal, struct error *err)
{
    AUTO(heap_release)
    char *since = xasprintf("--since=@%" PRIu64 ".%06" PRIu64, journal->since_utc_us / 1000000,
                            journal->since_utc_us % 1000000);
    char *const command[] = {
        "journalctl", "--follow",      "--no-tail", "--quiet",
        "--all",      "--output=json", since,       "--output-fields=MESSAGE,_PID",
        NULL};
    journal->next_start = clock_now() + RESTART_PERIOD;
    return start_reader(journal, command, err);
}

static bool probe(struct journal *journal, struct error *err)
{
    char *const command[] = {"journalctl", "--system", "--quiet", "--lines=1", NULL};
    if (!start_reader(journal, command, err))
        return false;
    char first;
    bool readable = poll(&(struct pollfd){journal->pipe, POLLIN, 0}, 1, PROBE_PATIENCE_MS) > 0 &&
                    read(journal->pipe, &first, 1) == 1;
    stop_reader(journal);
    return readable || error_set(err, "journalctl shows no system journal: journald is not "
                                      "running, or this user is not in the group systemd-journal");
}

/* A message that is not plain text comes as an array of bytes. */
static void put_entry(struct line_sink *self, const char *line)
{
    struct journal *journal = (struct journal *)self;
    json_auto_t *entry = json_loads(line, 0, NULL);
    const json_t *message = json_object_get(entry, "MESSAGE");
    const char *pid = json_string_value(json_object_get(entry, "_PID"));
    const char *time = json_string_value(json_object_get(entry, "__REALTIME_TIMESTAMP"));
    if (time)
        journal->since_utc_us = strtoull(time, NULL, 10) + 1;
    if (pid && strtol(pid, NULL, 10) == getpid())
        return;
    AUTO(array_release) char *bytes = NULL;
    for (size_t i = 0; i < json_array_size(message); i++)
        arrput(bytes, (char)json_integer_value(json_array_get(message, i)));
    arrput(bytes, 0);
    const char *text = json_is_string(message) ? json_string_value(message) : bytes;
    /* An entry too long for one line is no JSON, and is matched as it is. */
    if (!entry)
        text = line;
    journal->messages->put(journal->messages, text);
}

struct journal *journal_open(struct error *err)
{
    struct journal *journal = xcalloc(1, sizeof *journal);
    *journal = (struct journal){.entries = {put_entry},
                                .pipe = -1,
                                .since_utc_us = clock_read(CLOCK_REALTIME) / MICROSECOND};
    if (probe(journal, err) && start_following(journal, err))
        return journal;
    free(journal);
    return NULL;
}

void journal_close(struct journal *journal)
{
    stop_reader(journal);
    free(journal);
}

bool journal_read(struct journal *journal, uint64_t deadline, struct line_sink *sink)
{
    struct error ignored;
    if (journal->pipe < 0 &&
        (clock_now() < journal->next_start || !start_following(journal, &ignored)))
        return false;
    journal->messages = sink;
    uint8_t block[16 << 10];
    ssize_t got;
    while ((got = read(journal->pipe, block, sizeof block)) > 0) {
        lines_feed(&journal->lines, block, (size_t)got, &journal->entries);
        if (clock_now() > deadline)
            break;
    }
    if (got == 0)
        stop_reader(journal);
    return got != 0;
}
