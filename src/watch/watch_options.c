#include "watch/watch_options.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "os/self.h"

#define LARGEST_LOG (4 * MEGABYTE)

/* An incident is over once its trigger could have fired for this long, and has not. */
#define INCIDENT_QUIET (600 * SECOND)

/* The same for a recorder that is started again: by its user, its target and its name, or its
 * triggers if it has no name. */
static char *list_name(const struct watch_options *options, const char *subject)
{
    AUTO(array_release) char *identity = NULL;
    text_append(&identity, "%u\n%s\n%s", self_user(), subject, options->name ? options->name : "");
    if (!options->name)
        ARRAY_EACH (trigger, options->triggers)
            text_append(&identity, "\n%s", trigger->text);
    return xasprintf(".clrlens-%012" PRIx64 ".list", hash_bytes(identity, arrlenu(identity)));
}

struct retention watch_options_retention(const struct watch_options *options, const char *subject)
{
    uint64_t max_disk = options->max_disk;
    /* A recorder that waits for one capture is like `record`, and leaves nothing else behind. */
    bool runs_once = options->count == 1 && max_disk == DEFAULT_MAX_DISK;
    uint64_t log_limit = options->in_background ? MIN(max_disk / 16, LARGEST_LOG) : 0;
    return (struct retention){
        .max_disk = max_disk,
        .log_limit = log_limit,
        .incident_gap_ns = options->cooldown_ns + options->after_ns + INCIDENT_QUIET,
        .expects_more = options->count != 1,
        .list.name = runs_once ? NULL : list_name(options, subject),
    };
}

void watch_options_deinit(struct watch_options *options)
{
    trigger_list_release(&options->triggers);
    trigger_list_release(&options->start_triggers);
    event_wants_deinit(&options->supervisor.wants);
}
