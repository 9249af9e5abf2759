/* Tests a set of triggers against a recorder's records, and against what must be polled. */
#pragma once
#include "os/host.h"
#include "recorder/recorder.h"
#include "trigger/journal.h"
#include "trigger/log_file.h"
#include "trigger/trigger.h"

/* One series of readings that is past its limit. */
struct hold {
    uint64_t series, since, last;
};

/* What triggers remember of one recorded process. Times are of the monotonic clock. */
struct subject {
    struct process process;
    bool recorded; /* the recorder still has it */
    clockid_t cpu_clock;
    uint64_t cpu_ns, cpu_read_at;
    uint64_t gc_resumed_at; /* the end of the latest pause that the runtime has told of */
    uint32_t last_deadlock; /* the id of the latest finding that fired */
};

struct armed_trigger {
    const struct trigger *trigger;
    struct hold *holds;
    struct log_file *file;
    struct journal *journal;
    bool journal_down;
    bool warned_of; /* for the caller */
    uint64_t fired;
};

/* The moment at which a condition was met. */
struct occasion {
    const struct trigger *trigger;
    uint64_t time_ns;  /* from the recording's start */
    uint32_t pid, tid; /* 0 if it concerns no one process, or no one thread */
    char detail[512];  /* what met it */
};

struct trigger_listener {
    /* Whether an occasion of that time would be taken. One that lasts is met again at each poll,
     * with the same time. */
    bool (*accepts)(struct trigger_listener *self, enum trigger_kind kind, uint64_t time_ns);
    /* Called only if it would. This may happen inside a sink, so it must send no records. */
    void (*fire)(struct trigger_listener *self, const struct occasion *occasion);
};

struct triggers {
    struct sink sink; /* give it every record */
    struct recorder *recorder;
    struct trigger_listener *listener;
    uint64_t hold_ns; /* --for */
    struct armed_trigger *all;
    struct armed_trigger unasked_crash; /* it stands in, if none of them is for a crash */
    struct subject *subjects;
    struct host_times host_times;
    uint64_t host_read_at, next_reading, next_scan;
};

/* `parsed` is a growing array that must outlive the result. Deinit it after a failure too. */
bool triggers_init(struct triggers *triggers, const struct trigger *parsed, uint64_t hold_ns,
                   struct recorder *recorder, struct trigger_listener *listener, struct error *err);
void triggers_deinit(struct triggers *triggers);

/* Call it after each step of the recorder, and at least every TRIGGER_POLL_PERIOD. */
void triggers_poll(struct triggers *triggers);

#define TRIGGER_POLL_PERIOD (20 * MILLISECOND)

/* For the conditions' own files. */

void triggers_fire(struct triggers *triggers, struct armed_trigger *armed, uint64_t time_ns,
                   uint32_t pid, uint32_t tid, const char *format, ...) PRINTF(6, 7);

static inline bool triggers_accept(struct triggers *triggers, const struct armed_trigger *armed,
                                   uint64_t time_ns)
{
    return triggers->listener->accepts(triggers->listener, armed->trigger->kind, time_ns);
}

/* NULL if there is none. */
struct subject *triggers_subject(const struct triggers *triggers, uint32_t pid);
