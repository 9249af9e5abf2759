/* timer_cost PID PERIOD_US PAIRS: what perf's timers on all CPUs cost a process under a steady
 * load, if they copy nothing and nobody reads them. Windows with and without them take turns, and
 * are short, so that a host's changes of speed cancel out. Prints, for each pair, the CPU time that
 * the process used in a second without them and with them. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "os/clock.h"

#define WINDOW (25 * MILLISECOND)

static void open_timers(uint64_t period_ns)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_CPU_CLOCK,
                                         .sample_period = period_ns,
                                         .exclude_idle = 1};
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        if (syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, 0) < 0) {
            perror("perf_event_open");
            exit(1);
        }
    }
}

static double measure_window(clockid_t cpu_clock, int timers)
{
    prctl(timers);
    uint64_t start = clock_now(), before = clock_read(cpu_clock);
    clock_sleep_until(start + WINDOW);
    return (double)(clock_read(cpu_clock) - before) / (double)(clock_now() - start);
}

int main(int argc, char **argv)
{
    clockid_t cpu_clock;
    if (argc != 4 || clock_getcpuclockid((pid_t)strtol(argv[1], NULL, 10), &cpu_clock) != 0)
        return 2;
    open_timers(strtoull(argv[2], NULL, 10) * MICROSECOND);
    for (long pairs = strtol(argv[3], NULL, 10); pairs > 0; pairs--) {
        double without = measure_window(cpu_clock, PR_TASK_PERF_EVENTS_DISABLE);
        printf("%f %f\n", without, measure_window(cpu_clock, PR_TASK_PERF_EVENTS_ENABLE));
    }
    return 0;
}
