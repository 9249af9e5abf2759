/* SOURCE on the command line: keeps a recorder supplied with the processes that it means. */
#pragma once
#include "cli/source_options.h"
#include "os/child.h"
#include "recorder/follower.h"
#include "recorder/recorder.h"

struct source {
    const struct source_options *options;
    struct recorder recorder;
    struct follower follower;
    struct child child;
    bool awaits_start; /* there was no match at first, and it is not for us to start one */
    void (*warn)(struct source *self, const char *text); /* tells the user */
};

/* Set `options` and `warn` and initialise `recorder`, then call source_open. */
void source_deinit(struct source *source);

/* Finds TARGET or launches the command. Recording has begun once `recorder.start` is set; until
 * then, keep calling source_await. */
bool source_open(struct source *source, struct error *err);

/* Looks for the first process for a moment. Fails if none can come any more. */
bool source_await(struct source *source, struct error *err);

/* Starts the command that drives TARGET, if there is one and it has not been started. */
bool source_drive(struct source *source, struct error *err);

/* Adds the processes that have started since the last call. */
void source_follow(struct source *source);

/* Why there is nothing more to record, or NULL. */
const char *source_end(struct source *source);

/* At the end: warns of a command that has failed or is still running. */
void source_report_command(struct source *source);

/* A heap text, FOLDER/SUBJECT-DATE-TIME-PID.lens, that names no file yet. The PID is ours, so that
 * no other run picks it. `folder` may be NULL. */
char *source_capture_path(const char *folder, const char *subject);
