/* The flight recorder behind `watch` and `start`. */
#pragma once
#include "watch/watch_options.h"

/* Returns once it has ended. With a `ready_pipe`, it writes a byte there when the recording is
 * live, and from then on prints to a log in its folder. */
bool watcher_run(const struct watch_options *options, int ready_pipe, struct error *err);
