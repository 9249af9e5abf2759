/* `watch`, and `start`, which is the same in the background. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cli/watcher.h"
#include "os/interrupt.h"

static enum exit_status run_watch(int argc, char **argv, struct error *err)
{
    AUTO(watch_options_deinit) struct watch_options options;
    if (!watch_options_parse(argc, argv, false, &options, err))
        return EXIT_USAGE;
    return watcher_run(&options, -1, err) ? EXIT_DONE : EXIT_FAILED;
}

/* A recorder that ends before it is live has said why, and its status becomes ours. */
static enum exit_status await_recorder(pid_t recorder, int ready_pipe, struct error *err)
{
    interrupt_watch();
    while (poll(&(struct pollfd){ready_pipe, POLLIN, 0}, 1, 100) <= 0)
        if (interrupt_seen())
            kill(recorder, SIGTERM);
    char byte;
    if (read(ready_pipe, &byte, 1) == 1)
        return EXIT_DONE;
    struct child child = {.pid = recorder};
    waitpid(recorder, &child.status, 0);
    if (WIFEXITED(child.status))
        _exit(WEXITSTATUS(child.status));
    AUTO(heap_release) char *end = child_describe_end(&child);
    error_set(err, "the recorder %s", end);
    return EXIT_FAILED;
}

static enum exit_status run_start(int argc, char **argv, struct error *err)
{
    AUTO(watch_options_deinit) struct watch_options options;
    if (!watch_options_parse(argc, argv, true, &options, err))
        return EXIT_USAGE;
    /* The recorder must not keep its shell's pipes and locks open. */
    closefrom(STDERR_FILENO + 1);
    signal(SIGCHLD, SIG_DFL);
    int ends[2];
    pid_t recorder = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (recorder < 0) {
        error_errno(err, "cannot start the recorder");
        return EXIT_FAILED;
    }
    close(ends[recorder ? 1 : 0]);
    if (recorder)
        return await_recorder(recorder, ends[0], err);
    setsid();
    return watcher_run(&options, ends[1], err) ? EXIT_DONE : EXIT_FAILED;
}

#define OPTIONS_HELP                                                                               \
    "  --on TRIGGER      save when this happens; give several for any of them\n"                   \
    "  --buffer 250MB    the size of the ring\n"                                                   \
    "  --interval 10ms   the time between two samples of a thread\n"                               \
    "  --event SPEC      record these events too\n"                                                \
    "  --after 5s        go on this long after a trigger, then save\n"                             \
    "  --for 3s          how long a level must stay past its limit\n"                              \
    "  --cooldown 30s    ignore triggers for this long after a capture\n"                          \
    "  --exec COMMAND    run it with sh -c after each capture; it is given CLRLENS_CAPTURE,\n"     \
    "                    CLRLENS_REPORT, CLRLENS_TRIGGER and CLRLENS_PID\n"                        \
    "  --all             take every process of that name, also those that start later\n"           \
    "  --keep            go on after COMMAND has ended\n"                                          \
    "  --runtime-sampler where the process cannot be read from outside, let its runtime take\n"    \
    "                    the samples; that can cost it a third of its throughput\n"                \
    "  --max-disk 2GB    the most that its files may take. Past it, old captures are deleted,\n"   \
    "                    but never the first of an incident; none for no limit\n"                  \
    "  -o DIR            where captures and reports go (default: here)\n"

#define TRIGGERS_HELP                                                                              \
    "\nTriggers (quote them: to a shell, > is a redirection):\n"                                   \
    "  'exception[:REGEX]'     'crash'               'deadlock'\n"                                 \
    "  'gc-pause>200ms'        'gc-gen2'\n"                                                        \
    "  'request>2s[:REGEX]'    'status:500-599'\n"                                                 \
    "  'cpu>80%'               'rss>2GB'             'threads>500'     (or with <)\n"              \
    "  'host-cpu>90%'          'host-memory>90%'     'counter:PROVIDER/NAME>N'\n"                  \
    "  'log:REGEX'             'file:PATH~REGEX'     'journal:REGEX'\n"                            \
    "  'event:PROVIDER[/EVENT][;level=error][;keywords=0x4][;.FIELD OP VALUE]...[;over=500ms]'\n"

const struct command watch_command = {
    .name = "watch",
    .purpose = "keep the recent past in a ring; save it when something happens",
    .help = "Usage: clrlens watch TARGET [--all] [OPTIONS]\n"
            "       clrlens watch [OPTIONS] -- COMMAND...\n"
            "       clrlens watch TARGET [--all] [--keep] [OPTIONS] -- COMMAND...\n"
            "\n"
            "Records into a ring in memory, and writes a capture and a report when a trigger "
            "fires.\n"
            "Says 'armed' once every trigger is live. Ctrl-C ends it and saves the ring.\n"
            "\n" OPTIONS_HELP
            "  --count 1         exit after this many triggers' captures; 0 for never\n"
            "  --name NAME       take 'status', 'mark', 'save' and 'stop' under this "
            "name\n" TRIGGERS_HELP,
    .run = run_watch,
};

const struct command start_command = {
    .name = "start",
    .purpose = "watch, in the background",
    .help = "Usage: clrlens start TARGET [--all] [OPTIONS]\n"
            "       clrlens start [OPTIONS] -- COMMAND...\n"
            "       clrlens start TARGET [--all] [--keep] [OPTIONS] -- COMMAND...\n"
            "\n"
            "Starts 'clrlens watch' in the background, and returns once it is recording. Control "
            "it\nwith 'status', 'mark', 'save' and 'stop'. It prints to DIR/clrlens-NAME.log.\n"
            "\n" OPTIONS_HELP
            "  --count 0         exit after this many triggers' captures; 0 for never\n"
            "  --name default    tells several recorders apart\n" TRIGGERS_HELP,
    .run = run_start,
};
