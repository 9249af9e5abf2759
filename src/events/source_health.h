/* How one source of events is doing, as `status` and the triggers see it. */
#pragma once
#include <stdint.h>

enum source_state {
    SOURCE_STARTING,   /* the runtime has been asked; this lasts a few seconds at most */
    SOURCE_UNANSWERED, /* it has not answered, being stopped or stuck; it still may */
    SOURCE_LIVE,
    SOURCE_SILENT,   /* live, but this provider or counter has never reported: is it misspelled? */
    SOURCE_DISARMED, /* by another tracing client, for now */
    SOURCE_OFF,      /* for good: diagnostics are off, or the runtime refused */
};

/* "starting", "unanswered", "live", "silent", "disarmed" or "off". */
const char *source_state_name(enum source_state state);

struct source_health {
    const char *name; /* event_source_name, a spec's text, or a counter's PROVIDER/NAME */
    enum source_state state;
    const char *detail;     /* why, or what else the user should know; "" if nothing */
    uint64_t reported;      /* records so far */
    uint64_t lost;          /* events dropped from the session that it shares with other sources */
    const char *blind_spot; /* what a live source cannot match, or NULL */
};
