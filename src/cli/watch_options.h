#pragma once
#include "cli/source_options.h"
#include "trigger/trigger.h"
#include "watch/retention.h"

#define DEFAULT_RECORDER_NAME "default"

struct watch_options {
    struct source_options source;
    struct trigger *triggers; /* a growing array */
    uint64_t buffer_size, after_ns, hold_ns, cooldown_ns;
    uint64_t count;   /* 0 for no limit */
    const char *exec; /* or NULL */
    const char *folder;
    const char *name; /* NULL if it takes no commands */
    bool in_background;
};

/* False on bad usage; deinit it either way. `in_background` chooses the defaults of `start`. */
bool watch_options_parse(int argc, char **argv, bool in_background, struct watch_options *options,
                         struct error *err);
void watch_options_deinit(struct watch_options *options);

/* The rules by which a recorder of `subject` keeps its files. Deinit them. */
struct retention watch_options_retention(const struct watch_options *options, const char *subject);

/* Takes `optarg` as the value of --name. */
bool option_recorder_name(const char **name, struct error *err);

/* Takes `optarg` as the value of -o. */
bool option_folder(const char **folder, struct error *err);
