/* Judges each source of a feed, by the state of its sessions and by what has come on them. */
#pragma once
#include "events/feed_readers.h"
#include "events/source_health.h"

struct feed_progress {
    const struct event_wants *wants;
    const struct feed_channel *channels;
    const struct feed_readers *readers;
    bool ending; /* the sessions have been asked to stop */
};

/* One for each wanted source, spec and counter, as a growing array that the caller frees. */
struct source_health *feed_health(const struct feed_progress *feed);

/* Notes it, once, if the session has failed or gone unanswered. */
void feed_note_failure(struct feed_channel *own, const struct diagnostics *diagnostics);

/* Notes each provider and counter that never reported. */
void feed_note_silence(const struct feed_progress *feed, struct event_output *output);
