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
    char **troubles; /* those that source_warn_of_events last found */
};

void source_init(struct source *source, const struct source_options *options, struct tables *tables,
                 struct sink *sink, void (*warn)(struct source *self, const char *text));
void source_deinit(struct source *source);

/* Finds TARGET or launches the command. Recording has begun once `recorder.start` is set; until
 * then, keep calling source_await. */
bool source_open(struct source *source, struct error *err);

/* Looks for the first process for a moment. Fails if none can come any more. */
bool source_await(struct source *source, struct error *err);

/* Whether some runtime has yet to switch on its events. This lasts a few seconds at most. */
bool source_is_starting(const struct source *source);

/* Warns of each source of events that has come to be in trouble since the last call, and of each
 * new process that goes without samples. */
void source_warn_of_events(struct source *source);

/* Starts the command that drives TARGET, if there is one and it has not been started. */
bool source_drive(struct source *source, struct error *err);

/* Adds the processes that have started since the last call. */
void source_follow(struct source *source);

/* Why there is nothing more to record, or NULL. */
const char *source_end(struct source *source);

/* At the end: warns of a command that has failed or is still running. */
void source_report_command(struct source *source);

/* A heap text: the name of the process or command, for source_capture_path. */
char *source_subject(const struct source_options *options);

/* A heap text, FOLDER/SUBJECT-DATE-TIME-PID.lens, that names no file yet. The PID is ours, so that
 * no other run picks it. Of `subject`, only letters and digits are kept. `folder` may be NULL.
 * The name comes after `previous`, if that is given, even where earlier files have been deleted. */
char *source_capture_path(const char *folder, const char *subject, const char *previous);
