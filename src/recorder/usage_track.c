#include "recorder/usage_track.h"

#include "os/clock.h"

#define COUNTER_PERIOD (250 * MILLISECOND)

struct usage_track usage_track_start(pid_t pid)
{
    struct usage_track track = {.counted_at = clock_now(), .cpu_clock = cpu_clock_of(pid)};
    track.cpu_counted = cpu_clock_read(track.cpu_clock);
    return track;
}

void usage_track_poll(struct usage_track *track, const struct process *process, uint64_t time_ns,
                      struct tables *tables, struct sink *sink)
{
    uint64_t now = clock_now();
    if (now < track->counted_at + COUNTER_PERIOD)
        return;
    uint64_t cpu = cpu_clock_read(track->cpu_clock);
    if (cpu < track->cpu_counted)
        return;
    struct counter counter = {
        .time_ns = time_ns,
        .value = 100.0 * (double)(cpu - track->cpu_counted) / (double)(now - track->counted_at),
        .pid = (uint32_t)process->pid,
        .name = tables_add_string(tables, COUNTER_CPU),
    };
    SINK_PUT(sink, RECORD_COUNTER, .counter = counter);
    counter.value = (double)process_resident_bytes(process);
    counter.name = tables_add_string(tables, COUNTER_RSS);
    SINK_PUT(sink, RECORD_COUNTER, .counter = counter);
    track->counted_at = now;
    track->cpu_counted = cpu;
}
