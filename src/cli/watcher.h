/* The flight recorder behind `watch` and `start`. */
#pragma once
#include "capture/lens_writer.h"
#include "cli/source.h"
#include "cli/watch_options.h"
#include "os/control.h"
#include "watch/hooks.h"
#include "watch/saver.h"
#include "watch/schedule.h"

struct loss_total {
    char *source;
    uint64_t count;
};

struct warning {
    time_t time;
    char *text;
};

/* Times are of the monotonic clock. */
struct watcher {
    struct source source;
    const struct watch_options *options;
    char *folder;  /* absolute */
    char *subject; /* begins the names of captures */
    char *log;
    int ready_pipe; /* to the `start` that waits for us, or -1 */

    struct tables tables;
    struct sink tap; /* passes each record to the writer and the triggers */
    struct lens_writer writer;
    struct ring ring;
    struct trigger_listener listener;
    struct triggers triggers;
    struct schedule schedule;
    struct hooks hooks;
    struct control control;

    bool live;  /* no source is still starting */
    bool armed; /* and every trigger has been live */
    uint64_t flushed_at, next_chores, next_health_check;
    uint64_t source_ended_at;
    const char *end_reason; /* NULL while the recording goes on */
    uint64_t end_ns;        /* from the recording's start */
    bool stop_requested;
    uint32_t last_pid;
    uint64_t troubles_position; /* where the ring last got notes of them */

    bool saving;
    struct planned_save save; /* the one being written */
    struct saver saver;
    struct retention retention; /* the saver's, while one runs */
    struct error save_failure;  /* empty if the latest capture was written */
    int stopper;                /* the connection of `stop`, answered once we have ended */
    char *stop_reply;

    /* For `status`. */
    uint64_t captures;
    char *last_capture;
    struct loss_total *losses;
    struct warning *warnings; /* the latest */
};

/* Returns once it has ended. With a `ready_pipe`, it writes a byte there when the recording is
 * live, and from then on prints to a log in its folder. */
bool watcher_run(const struct watch_options *options, int ready_pipe, struct error *err);

/* For watcher_control.c. */

uint64_t watcher_time(const struct watcher *watcher);

/* Answers the commands that have come. */
void watcher_serve(struct watcher *watcher);

/* The answer, a heap text, to a command that has waited for the saver. */
char *watcher_describe_save(const struct saver *saver);
