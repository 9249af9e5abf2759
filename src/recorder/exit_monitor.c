#include "recorder/exit_monitor.h"

#include "base/alloc.h"
#include "clr/thread_names.h"
#include "ipc/diagnostics.h"
#include "os/clock.h"
#include "os/createdump.h"
#include "os/host.h"
#include "os/thread.h"

#define OOM_READING_PERIOD (2 * SECOND)

enum { READINGS_PER_LIMIT = 8 };

/* The runtime starts createdump within this time of removing its socket. */
#define LONGEST_DUMP_START (2 * SECOND)

static struct oom_counts read_oom_counts(const struct exit_monitor *monitor)
{
    return (struct oom_counts){memory_cgroup_oom_kills(&monitor->cgroup), host_oom_kills()};
}

static void note_resident(struct exit_monitor *monitor)
{
    trend_add(&monitor->death.resident,
              (struct trend_point){clock_now(), process_resident_bytes(&monitor->process)});
}

static bool open_hold(struct exit_monitor *monitor, const struct error *no_holder)
{
    if (!monitor->walker || !monitor->walker->sites.names)
        return error_set(&monitor->obstacle, "its runtime cannot be read from outside");
    if (!monitor->holder)
        return error_set(&monitor->obstacle, "%s", no_holder->message);
    AUTO(diagnostics_close) struct diagnostics diagnostics;
    if (!diagnostics_open(&diagnostics, &monitor->process, &monitor->obstacle))
        return false;
    AUTO(strings_release) char **environment = process_environment(&monitor->process);
    /* createdump would fail on a thread that we have seized. */
    monitor->dumps_on_crash = settings_dump_on_crash(environment);
    monitor->hold = exit_hold_open(monitor->holder, &monitor->process, diagnostics.port,
                                   !monitor->dumps_on_crash, &monitor->obstacle);
    return monitor->hold != NULL;
}

struct exit_monitor *exit_monitor_create(pid_t pid, const char *name, struct walker *walker,
                                         struct exit_holder *holder, const struct error *no_holder)
{
    struct exit_monitor *monitor = xcalloc(1, sizeof *monitor);
    if (!process_open(&monitor->process, pid)) {
        free(monitor);
        return NULL;
    }
    monitor->walker = walker;
    monitor->holder = holder;
    monitor->watch = exit_watch_open(&monitor->process);
    monitor->cgroup = memory_cgroup_of(&monitor->process);
    monitor->oom_before = monitor->oom_latest = read_oom_counts(monitor);
    monitor->death = (struct death){.pid = pid, .name = xstrdup(name)};
    crash_site_init(&monitor->death.site);
    /* It may be killed before its counter has had two readings. */
    note_resident(monitor);
    if (!open_hold(monitor, no_holder))
        monitor->death.obstacle = monitor->obstacle.message;
    return monitor;
}

void exit_monitor_destroy(struct exit_monitor *monitor)
{
    if (monitor->hold)
        exit_hold_close(monitor->holder, monitor->hold);
    memory_cgroup_release(&monitor->cgroup);
    exit_watch_close(&monitor->watch);
    crash_site_deinit(&monitor->death.site);
    trend_deinit(&monitor->death.resident);
    free(monitor->death.name);
    process_close(&monitor->process);
    free(monitor);
}

static void read_site(struct exit_monitor *monitor, const struct thread_copy *thread,
                      const struct taken_signal *signal)
{
    struct death *death = &monitor->death;
    AUTO(thread_files_close)
    struct thread_files files = thread_files_of(&monitor->process, thread->tid);
    struct thread_status status = {0};
    thread_read_status(&files, &status);
    struct walker *walker = monitor->walker;
    AUTO(heap_release)
    char *name = thread_full_name(walker_heap(walker), &walker->managed, thread->tid, status.name);
    crash_site_read(&death->site, walker, thread, name, signal);
    if (!crash_site_is_out_of_memory(&death->site))
        return;
    AUTO(strings_release) char **environment = process_environment(&monitor->process);
    struct memory_sizes sizes = {host_memory_size(), death->cgroup_limit};
    death->heap_limit = settings_heap_limit(environment, walker_heap(monitor->walker), sizes);
    note_resident(monitor);
}

static void read_held_process(struct exit_monitor *monitor)
{
    struct held_exit held;
    if (!exit_hold_take(monitor->hold, &held))
        return;
    struct thread_copy thread = {.tid = held.tid, .time = STILL_THERE, .registers = held.registers};
    if (monitor->walker && held.tid)
        read_site(monitor, &thread, &held.signal);
    if (!exit_hold_release(monitor->hold))
        monitor->death.site.cause = CRASH_UNREAD;
}

/* The crashing thread has started createdump and waits for it, so it needs no holding. */
static void read_dumping_process(struct exit_monitor *monitor)
{
    struct crash_site *site = &monitor->death.site;
    if (!monitor->walker || site->tid ||
        clock_now() > monitor->socket_removed_at + LONGEST_DUMP_START)
        return;
    pid_t tid = createdump_find(&monitor->process).thread;
    AUTO(thread_files_close) struct thread_files files = thread_files_of(&monitor->process, tid);
    struct thread_call call;
    if (!tid || !thread_read_call(&files, &call) || !call.blocked)
        return;
    struct thread_copy thread = {.tid = tid, .time = STILL_THERE, .registers = call.registers};
    read_site(monitor, &thread, NULL);
    if (!process_alive(&monitor->process))
        site->cause = CRASH_UNREAD;
}

static void follow_hold(struct exit_monitor *monitor)
{
    if (!monitor->hold || !exit_hold_saw_removal(monitor->hold)) {
        monitor->socket_removed_at = 0;
        return;
    }
    if (!monitor->socket_removed_at)
        monitor->socket_removed_at = clock_now();
    if (monitor->dumps_on_crash)
        read_dumping_process(monitor);
    else
        read_held_process(monitor);
}

static bool was_oom_killed(const struct exit_monitor *monitor)
{
    struct oom_counts now = read_oom_counts(monitor), before = monitor->oom_before;
    if (now.in_cgroup >= 0 && before.in_cgroup >= 0)
        return now.in_cgroup > before.in_cgroup;
    /* A container's cgroup goes with it. */
    return now.on_host > before.on_host;
}

/* All monitors share one reading, which is costly. */
static int64_t recent_host_oom_kills(void)
{
    static int64_t kills;
    static uint64_t next_reading;
    if (clock_now() >= next_reading) {
        kills = host_oom_kills();
        next_reading = clock_now() + OOM_READING_PERIOD / 4;
    }
    return kills;
}

static void watch_memory(struct exit_monitor *monitor)
{
    if (clock_now() < monitor->next_oom_reading)
        return;
    monitor->next_oom_reading = clock_now() + OOM_READING_PERIOD;
    monitor->oom_before = monitor->oom_latest;
    monitor->oom_latest =
        (struct oom_counts){memory_cgroup_oom_kills(&monitor->cgroup), recent_host_oom_kills()};
    if (monitor->oom_readings++ % READINGS_PER_LIMIT == 0)
        monitor->death.cgroup_limit = memory_cgroup_allowance(&monitor->cgroup).limit;
}

void exit_monitor_tell_status(struct exit_monitor *monitor, int status)
{
    struct death *death = &monitor->death;
    if (!monitor->ended_at)
        monitor->ended_at = clock_now();
    if (death->status_known)
        return;
    death->status_known = true;
    death->status = status;
    death->oom_killed = signal_is_kill(exit_status_signal(status)) && was_oom_killed(monitor);
}

void exit_monitor_poll(struct exit_monitor *monitor)
{
    if (monitor->death.status_known)
        return;
    follow_hold(monitor);
    if (!exit_watch_has_ended(&monitor->watch, &monitor->process)) {
        watch_memory(monitor);
        return;
    }
    if (!monitor->ended_at)
        monitor->ended_at = clock_now();
    int status;
    if (exit_watch_status(&monitor->watch, &monitor->process, &status) ||
        (monitor->hold && exit_hold_status(monitor->hold, &status)))
        exit_monitor_tell_status(monitor, status);
    else
        monitor->death.oom_killed = !monitor->socket_removed_at && was_oom_killed(monitor);
}

bool exit_monitor_is_orderly(const struct exit_monitor *monitor)
{
    const struct death *death = &monitor->death;
    if (death->status_known)
        return exit_status_is_orderly(death->status);
    /* Its runtime shut down, and did not run createdump. */
    return monitor->dumps_on_crash && monitor->socket_removed_at && !death->site.tid;
}
