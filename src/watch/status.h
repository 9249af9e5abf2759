/* The replies of a recorder to `status`, `save` and `stop`. A reply is a JSON object, with `error`
 * if the command failed. A recorder may be asked by a later release, so only add to them. */
#pragma once
#include <jansson.h>
#include <time.h>

#include "trigger/triggers.h"
#include "watch/saver.h"

struct loss_total {
    char *source;
    uint64_t count;
};

struct warning {
    time_t time;
    char *text;
};

/* What has happened so far. Zero it to start. */
struct history {
    uint64_t captures;
    char *last_capture;
    struct loss_total *losses;
    struct warning *warnings; /* only the latest */
};

void history_add_capture(struct history *history, const char *path);
void history_add_loss(struct history *history, const char *source, uint64_t count);
void history_add_warning(struct history *history, const char *text);
void history_deinit(struct history *history);

struct status {
    const char *name, *state, *folder;
    const char *log; /* NULL in the foreground */
    uint64_t recorded_ns;
    const struct ring *ring;
    const struct recorder *recorder;
    const struct triggers *triggers;
    const struct history *history;
};

json_t *status_describe(const struct status *status);
json_t *status_describe_save(const struct saver *saver);
