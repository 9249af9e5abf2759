/* The flight recorder behind `watch` and `start`. */
#pragma once
#include "watch/watch_options.h"

/* Returns once it has ended. `starter` is from background_start, or -1. With one, it detaches when
 * the recording is live, and from then on prints to a log in its folder. */
bool watcher_run(const struct watch_options *options, int starter, struct error *err);
