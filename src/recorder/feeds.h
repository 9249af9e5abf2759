/* The recorder's event feeds, one for each process. Without `wants` these do nothing. */
#pragma once
#include "recorder/recorder.h"

void feeds_add(struct recorder *recorder, struct feed_target target);
void feeds_pump(struct recorder *recorder);

/* The longest that the recorder may sleep between two pumps. */
uint64_t feeds_pump_period(const struct recorder *recorder);

bool feeds_tell_gcs(const struct recorder *recorder, pid_t pid);

/* Takes the last events of a process that is about to be dropped. Its feed can still be asked how
 * it ended, until the next feeds_drop_ended. */
void feeds_end(struct recorder *recorder, pid_t pid);
void feeds_drop_ended(struct recorder *recorder);

/* If `final`, waits for the events that are on their way. */
void feeds_flush(struct recorder *recorder, bool final);

void feeds_deinit(struct recorder *recorder);
