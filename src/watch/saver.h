/* Writes a ring as a capture and a report, on a thread of its own, while the ring goes on filling.
 */
#pragma once
#include "capture/ring.h"
#include "os/worker.h"
#include "trigger/armed.h"
#include "watch/retention.h"

/* The caller fills the first part, and leaves all alone until saver_has_finished. */
struct saver {
    struct ring *ring;
    uint64_t end;                /* the position up to which it is saved */
    uint64_t size;               /* about how many bytes that is */
    uint64_t end_ns, end_utc_ns; /* that moment, in the recording's time and since 1970 */
    uint64_t interval_ns;
    const char *reason;             /* why the capture ends */
    const struct trigger_hit *hits; /* a growing array */
    char *capture_path, *report_path;
    struct retention *retention;
    bool adds_heap;
    pid_t *pids;    /* a growing array: whose heaps */
    bool requested; /* by `save` or `stop` */
    char **in_use;  /* a growing array of paths that must not be deleted */

    bool capture_written, report_written;
    struct error error; /* unless both are */
    char **notices;     /* a growing array: what was deleted or left out to make room */

    struct worker *worker; /* NULL unless it runs */
};

void saver_start(struct saver *saver);

/* Does not wait. */
bool saver_has_finished(struct saver *saver);

/* Frees its paths, pids and notices. */
void saver_deinit(struct saver *saver);

/* The least --max-disk in which a capture and its report can fit. */
uint64_t saver_least_disk(void);
