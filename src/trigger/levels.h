/* The triggers that compare readings with a limit. Each series of readings (a process, the machine,
 * or one set of a counter's tags) is judged alone, and fires once every reading has been past the
 * limit for --for. */
#pragma once
#include "os/host.h"
#include "trigger/armed.h"
#include "trigger/subjects.h"

/* Zero it to start. Times are of the monotonic clock. */
struct levels {
    struct host_times host_times;
    uint64_t host_read_at, next_reading;
};

/* Takes the readings that are due, of processes and of the machine, for a growing array of
 * triggers. `start` is when the recording began. */
void levels_poll(struct levels *levels, struct armed_trigger *triggers, struct subject *subjects,
                 uint64_t start);

void levels_take_counter(const struct tables *tables, struct armed_trigger *armed,
                         const struct counter *counter);
