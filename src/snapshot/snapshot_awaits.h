#pragma once
#include "capture/snapshot.h"
#include "recorder/await_watch.h"

/* Moves the result of a watch's look into a snapshot that has its threads and their findings. Adds
 * the findings that rest on that result, and notes of what could not be read. */
void snapshot_add_awaits(struct snapshot *snapshot, struct await_watch *watch, struct view *view);
