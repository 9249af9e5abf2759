/* `event_delay PID` records a process until its input ends, for bench/events.ts. For each throw,
 * GC, request and event of Till-Events, it prints how many nanoseconds old the record was on
 * arrival. */
#include <err.h>
#include <inttypes.h>
#include <poll.h>

#include "base/alloc.h"
#include "os/clock.h"
#include "recorder/recorder.h"

struct stopwatch {
    struct sink sink;
    struct recorder recorder;
};

static void put(struct sink *self, const struct record *record)
{
    uint64_t now = clock_now() - ((struct stopwatch *)self)->recorder.start;
    if (record->type == RECORD_EXCEPTION)
        printf("throw %" PRIu64 "\n", now - record->exception.time_ns);
    else if (record->type == RECORD_EVENT)
        printf("event %" PRIu64 "\n", now - record->event.time_ns);
    else if (record->type == RECORD_GC && record->gc.number)
        printf("GC %" PRIu64 "\n", now - record->gc.time_ns - record->gc.duration_ns);
    else if (record->type == RECORD_REQUEST)
        printf("request %" PRIu64 "\n",
               now - record->request.time_ns - record->request.duration_ns);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: event_delay PID");
    struct attach_failure failure;
    AUTO(event_wants_deinit) struct event_wants wants = event_wants_default();
    wants.sources[SOURCE_STATUS] = true;
    event_wants_add(&wants, "Till-Events", &failure.error);
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables);
    struct stopwatch stopwatch = {.sink = {put}};
    struct recorder *recorder = &stopwatch.recorder;
    recorder_init(recorder, &tables, &stopwatch.sink, 10 * MILLISECOND, RECORDER_CAPTURE);
    recorder->wants = &wants;
    struct clr *clr = clr_attach((pid_t)strtol(argv[1], NULL, 10), &failure);
    if (!clr || !recorder_add(recorder, clr, &failure.error))
        errx(1, "%s", failure.error.message);
    while (poll(&(struct pollfd){.events = POLLIN}, 1, 0) == 0)
        recorder_step(recorder, UINT64_MAX);
    recorder_deinit(recorder);
    return 0;
}
