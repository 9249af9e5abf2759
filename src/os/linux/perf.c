#include "os/perf.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/host.h"
#include "os/linux/kernel_names.h"
#include "os/linux/register_sets.h"

enum {
    EVERY_THREAD = -1,
    STACK_COPY_SIZE =
        63 << 10, /* a record holds 64 KB at most; only what the stack has is copied */
    LARGEST_RING = 2 << 20,
    SMALLEST_RING = 128 << 10,
    ALL_RINGS = 16 << 20,
    /* For each CPU and second. About here, the two kinds of event cost the same. */
    MANY_SWITCHES = 1500,
    FEW_SWITCHES = 500,
    PERIODS_UNVARIED = 32,
    MOST_KERNEL_FRAMES = 127,
};

#define SWITCH_WINDOW (50 * MILLISECOND)
#define SHORT_CYCLE (250 * MICROSECOND)
#define CPU_COUNT_PERIOD (500 * MILLISECOND)

/* Events of whole CPUs stay for this long after the target has calmed down. */
#define CALM_SPAN (2 * SECOND)

struct ring {
    int cpu, fd;
    struct perf_event_mmap_page *control; /* the data follows, a page on */
    size_t size;
};

struct event {
    int fd; /* -1 for a CPU that is offline */
    unsigned copies;
    uint64_t period_ns;
    uint64_t elapsed_ns; /* CPU time for which no copy has been handed over */
};

struct perf_watch {
    struct perf *perf;
    pid_t tid;
    struct event events[]; /* one for each ring */
};

struct perf {
    uint64_t period_ns;
    bool kernel_time;
    struct kernel_names kernel_names;
    struct ring *rings;
    struct {
        pid_t key;
        struct perf_watch *value;
    } * watches;
    struct perf_watch *cpu_events;
    bool cpus_denied, has_brief_threads;
    unsigned online_count; /* of CPUs, when last looked at */
    uint64_t window_start, switches, calm_since, next_cpu_count;
    uint8_t unwrapped[UINT16_MAX];
};

static int open_event(struct perf_event_attr attributes, pid_t tid, int cpu, int output)
{
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.exclude_hv = 1;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    unsigned long flags = output < 0 ? 0 : PERF_FLAG_FD_OUTPUT | PERF_FLAG_FD_NO_GROUP;
    return (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, output,
                        flags | PERF_FLAG_FD_CLOEXEC);
}

/* A ring belongs to an event of our own that counts nothing, so that it outlives any thread. Such
 * an event, like any of a thread, can be opened for a CPU that is offline. */
static int open_ring_owner(const struct perf *perf, int cpu)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = !perf->kernel_time,
        /* Nobody waits on the ring, and each wake-up would cost the target an interrupt. */
        .watermark = 1,
        .wakeup_watermark = UINT32_MAX,
    };
    return open_event(attributes, 0, cpu, -1);
}

static void unmap_rings(struct perf *perf)
{
    ARRAY_EACH (ring, perf->rings) {
        if (ring->control)
            munmap(ring->control, (size_t)getpagesize() + ring->size);
        ring->control = NULL;
    }
}

static bool map_rings(struct perf *perf, size_t size)
{
    ARRAY_EACH (ring, perf->rings) {
        void *mapped = mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED,
                            ring->fd, 0);
        if (mapped == MAP_FAILED) {
            unmap_rings(perf);
            return false;
        }
        ring->control = mapped;
        ring->size = size;
    }
    return true;
}

/* Debian and Ubuntu add the levels 3 and 4, at which CAP_PERFMON is not enough. */
static bool explain_refusal(struct error *err)
{
    int cause = errno;
    AUTO(file_release) FILE *file = fopen("/proc/sys/kernel/perf_event_paranoid", "re");
    int level = file ? fgetc(file) - '0' : 0;
    if (cause == EACCES && level > 2)
        return error_set(err,
                         "kernel.perf_event_paranoid is %d, at which perf needs CAP_SYS_ADMIN; "
                         "at 2 it needs no capability",
                         level);
    errno = cause;
    return error_errno(err, "perf_event_open");
}

static bool open_rings(struct perf *perf, struct error *err)
{
    for (int cpu = 0, count = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++) {
        int fd = open_ring_owner(perf, cpu);
        if (fd < 0 && errno == EACCES && perf->kernel_time) {
            perf->kernel_time = false;
            fd = open_ring_owner(perf, cpu);
        }
        if (fd >= 0)
            arrput(perf->rings, ((struct ring){.cpu = cpu, .fd = fd}));
        else if (errno != ENODEV)
            return explain_refusal(err);
    }
    for (size_t size = LARGEST_RING; size >= SMALLEST_RING; size /= 2)
        if ((size * arrlenu(perf->rings) <= ALL_RINGS || size == SMALLEST_RING) &&
            map_rings(perf, size))
            return true;
    return error_errno(err, "locking memory for perf's rings");
}

struct perf *perf_create(uint64_t period_ns, struct error *err)
{
    struct perf *perf = xcalloc(1, sizeof *perf);
    perf->period_ns = period_ns;
    perf->kernel_time = true;
    perf->online_count = host_cpu_count();
    perf->window_start = clock_now();
    if (!open_rings(perf, err)) {
        perf_destroy(perf);
        return NULL;
    }
    /* Later, on a busy machine, this would leave a gap in the samples. */
    if (perf->kernel_time)
        kernel_names_load(&perf->kernel_names);
    return perf;
}

void perf_destroy(struct perf *perf)
{
    if (!perf)
        return;
    perf_unwatch(&perf->cpu_events);
    unmap_rings(perf);
    ARRAY_EACH (ring, perf->rings)
        close(ring->fd);
    arrfree(perf->rings);
    hmfree(perf->watches);
    kernel_names_deinit(&perf->kernel_names);
    free(perf);
}

bool perf_sees_kernel_time(const struct perf *perf)
{
    return perf->kernel_time;
}

uint64_t perf_ring_copies(const struct perf *perf)
{
    return perf->rings->size / sizeof perf->unwrapped;
}

/* From a 64th to a 16th shorter than was asked. The timer of a whole CPU also runs while that is
 * idle, and holds up only work that it interrupts, so it pulls a short cycle of work and waiting
 * into step. Its periods must therefore range over such a cycle. */
static uint64_t draw_period(const struct perf *perf, pid_t tid)
{
    uint64_t now = clock_now(), part = perf->period_ns / 64, range = 3 * part;
    if (tid == EVERY_THREAD)
        range = MAX(range, MIN(perf->period_ns / 2, SHORT_CYCLE));
    return perf->period_ns - part - hash_bytes(&now, sizeof now) % range;
}

/* False if it cannot be had. */
static bool open_sampling_event(struct perf *perf, pid_t tid, const struct ring *ring,
                                struct event *event)
{
    /* The first copy is always handed over. */
    *event = (struct event){.period_ns = draw_period(perf, tid), .elapsed_ns = perf->period_ns / 2};
    struct perf_event_attr attributes = {
        .config = tid == EVERY_THREAD ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK,
        .exclude_idle = 1,
        .sample_period = event->period_ns,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = PERF_REGISTER_MASK,
        .sample_stack_user = STACK_COPY_SIZE,
        .exclude_kernel = !perf->kernel_time,
        .exclude_callchain_kernel = !perf->kernel_time,
        .exclude_callchain_user = 1,
    };
    event->fd = open_event(attributes, tid, ring->cpu, ring->fd);
    return event->fd < 0 ? errno == ENODEV : descriptor_may_stay_open(event->fd);
}

struct perf_watch *perf_watch(struct perf *perf, pid_t tid)
{
    size_t count = arrlenu(perf->rings);
    struct perf_watch *watch = xcalloc(1, sizeof *watch + count * sizeof *watch->events);
    watch->perf = perf;
    watch->tid = tid;
    for (size_t i = 0; i < count; i++)
        watch->events[i].fd = -1;
    hmput(perf->watches, tid, watch);
    for (size_t i = 0; watch && i < count; i++)
        if (!open_sampling_event(perf, tid, &perf->rings[i], &watch->events[i]))
            perf_unwatch(&watch);
    return watch;
}

void perf_unwatch(struct perf_watch **watch)
{
    if (!*watch)
        return;
    struct perf *perf = (*watch)->perf;
    for (size_t i = 0; i < arrlenu(perf->rings); i++)
        fd_release(&(*watch)->events[i].fd);
    (void)hmdel(perf->watches, (*watch)->tid);
    free(*watch);
    *watch = NULL;
}

void perf_expect_brief_threads(struct perf *perf)
{
    perf->has_brief_threads = true;
}

void perf_count_switches(struct perf *perf, uint64_t switches)
{
    perf->switches += switches;
}

bool perf_watches_cpus(const struct perf *perf)
{
    return perf->cpu_events != NULL;
}

/* The sampler closes a thread's events only when it next polls that thread. */
static void switch_thread_events(struct perf *perf, unsigned long request)
{
    for (size_t i = 0; i < hmlenu(perf->watches); i++) {
        const struct perf_watch *watch = perf->watches[i].value;
        if (watch == perf->cpu_events)
            continue;
        for (size_t ring = 0; ring < arrlenu(perf->rings); ring++)
            ioctl(watch->events[ring].fd, request, 0);
    }
}

static void watch_cpus(struct perf *perf)
{
    perf_unwatch(&perf->cpu_events);
    perf->online_count = host_cpu_count();
    perf->cpu_events = perf_watch(perf, EVERY_THREAD);
    perf->cpus_denied = !perf->cpu_events;
}

static void choose_events(struct perf *perf)
{
    uint64_t now = clock_now(), window = now - perf->window_start;
    if (window < SWITCH_WINDOW || perf->cpus_denied)
        return;
    uint64_t rate = perf->switches * SECOND / window / MAX(perf->online_count, 1);
    perf->window_start = now;
    perf->switches = 0;
    bool wants_cpus = rate >= MANY_SWITCHES || perf->has_brief_threads;
    bool watched_cpus = perf_watches_cpus(perf);
    perf->has_brief_threads = false;
    if (wants_cpus || rate >= FEW_SWITCHES)
        perf->calm_since = now;
    if (wants_cpus && !perf->cpu_events)
        watch_cpus(perf);
    else if (now > perf->calm_since + CALM_SPAN)
        perf_unwatch(&perf->cpu_events);
    /* A CPU that has come online has no event, even if it had one before. */
    if (perf->cpu_events && now >= perf->next_cpu_count) {
        perf->next_cpu_count = now + CPU_COUNT_PERIOD;
        if (host_cpu_count() != perf->online_count)
            watch_cpus(perf);
    }
    if (perf_watches_cpus(perf) != watched_cpus)
        switch_thread_events(perf, watched_cpus ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
}

/* Whether a copy that the event has taken is one of those to hand over. */
static bool count_copy(const struct perf *perf, pid_t tid, struct event *event)
{
    event->elapsed_ns += event->period_ns;
    if (++event->copies % PERIODS_UNVARIED == 0) {
        /* A change restarts the timer, which is on average half-way through a period. */
        event->elapsed_ns += event->period_ns / 2;
        event->period_ns = draw_period(perf, tid);
        ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &event->period_ns);
    }
    if (event->elapsed_ns < perf->period_ns)
        return false;
    event->elapsed_ns -= perf->period_ns;
    return true;
}

/* The kernel lists the innermost first, after a marker that no symbol covers. */
static void read_kernel_frames(struct perf *perf, struct cursor *in, const char **names)
{
    uint64_t count = cursor_u64(in);
    const uint8_t *addresses = cursor_bytes(in, count * sizeof(uint64_t));
    for (size_t i = addresses ? MIN(count, MOST_KERNEL_FRAMES) : 0; i-- > 1;) {
        uint64_t address;
        memcpy(&address, addresses + i * sizeof address, sizeof address);
        /* All but the innermost are return addresses, which may lie just past their function. */
        *names = kernel_names_find(&perf->kernel_names, address - (i > 1));
        names += *names != NULL;
    }
    *names = NULL;
}

static void read_sample(struct perf *perf, const struct ring *ring, struct cursor in,
                        thread_copy_handler *handle, void *context)
{
    struct thread_copy copy = {0};
    copy.pid = (int)cursor_u32(&in);
    copy.tid = (int)cursor_u32(&in);
    copy.time = cursor_u64(&in);
    struct perf_watch *watch = perf->cpu_events ? perf->cpu_events : hmget(perf->watches, copy.tid);
    if (watch && !count_copy(perf, watch->tid, &watch->events[ring - perf->rings]))
        return;
    const char *kernel_frames[MOST_KERNEL_FRAMES];
    read_kernel_frames(perf, &in, kernel_frames);
    if (cursor_u64(&in) != PERF_SAMPLE_REGS_ABI_64)
        return;
    for (size_t i = 0; i < COUNT_OF(perf_register_order); i++)
        register_set(&copy.registers, perf_register_order[i], cursor_u64(&in));
    uint64_t reserved = cursor_u64(&in);
    copy.stack = cursor_bytes(&in, reserved);
    uint64_t filled = reserved ? cursor_u64(&in) : 0;
    copy.stack_size = MIN(filled, reserved);
    if (!in.failed)
        handle(context, &copy, kernel_frames);
}

uint64_t perf_drain(struct perf *perf, thread_copy_handler *handle, void *context)
{
    uint64_t lost = 0;
    choose_events(perf);
    ARRAY_EACH (ring, perf->rings) {
        const uint8_t *data = (const uint8_t *)ring->control + (size_t)getpagesize();
        uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t tail = ring->control->data_tail; tail < head;) {
            size_t offset = tail % ring->size, before_end = ring->size - offset;
            struct perf_event_header header;
            memcpy(&header, data + offset, sizeof header);
            struct cursor in = cursor_over(data + offset, header.size);
            if (header.size > before_end) {
                memcpy(perf->unwrapped, data + offset, before_end);
                memcpy(perf->unwrapped + before_end, data, header.size - before_end);
                in.data = perf->unwrapped;
            }
            cursor_seek(&in, sizeof header);
            if (header.type == PERF_RECORD_SAMPLE)
                read_sample(perf, ring, in, handle, context);
            else if (header.type == PERF_RECORD_LOST && cursor_bytes(&in, 8))
                lost += cursor_u64(&in);
            tail += header.size;
            __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
        }
    }
    return lost;
}
