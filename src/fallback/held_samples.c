#include "fallback/held_samples.h"

#include "base/alloc.h"
#include "base/text.h"
#include "ipc/diagnostics.h"
#include "nettrace/runtime_events.h"
#include "os/thread.h"

enum {
    MOST_BYTES = 16 << 20,
    POINTER_SIZE = 8,
    LARGEST_STACK = RUNTIME_STACK_LIMIT * POINTER_SIZE
};

struct held_run {
    struct sample sample;
    uint64_t taken_ns; /* of its first sample, exactly */
    uint8_t *addresses;
};

struct held_thread {
    uint32_t inner_tid; /* as the runtime knows it */
    uint32_t tid;       /* 0 if it ended before it could be looked up */
    uint64_t next_tick, cpu_ns;
    struct thread_status status;
    struct held_run *runs;
};

void held_samples_init(struct held_samples *held, const struct process *process,
                       uint64_t interval_ns)
{
    *held = (struct held_samples){.process = process,
                                  .own_namespace = process_in_other_pid_namespace(process),
                                  .interval_ns = interval_ns,
                                  .thread_ids.key_size = sizeof(uint32_t)};
}

static size_t run_bytes(const struct held_run *run)
{
    return sizeof *run + sizeof(stbds_array_header) + arrlenu(run->addresses);
}

static void drop_runs(struct held_samples *held, struct held_thread *thread, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        held->bytes -= run_bytes(&thread->runs[i]);
        arrfree(thread->runs[i].addresses);
    }
    if (count == arrlenu(thread->runs))
        arrfree(thread->runs);
    else
        arrdeln(thread->runs, 0, count);
}

void held_samples_deinit(struct held_samples *held)
{
    ARRAY_EACH (thread, held->threads)
        drop_runs(held, thread, arrlenu(thread->runs));
    arrfree(held->threads);
    interner_deinit(&held->thread_ids);
}

static bool continues(const struct held_run *run, const struct sample *next,
                      struct cursor addresses, uint64_t interval_ns)
{
    return run->sample.time_ns + run->sample.count * interval_ns == next->time_ns &&
           run->sample.state == next->state && arrlenu(run->addresses) == addresses.size &&
           (!addresses.size || memcmp(run->addresses, addresses.data, addresses.size) == 0);
}

void held_samples_add(struct held_samples *held, const struct nettrace_event *event)
{
    uint64_t tick = event->time_ns / held->interval_ns;
    if (held->next_tick && tick > held->next_tick)
        held->intervals_lost += tick - held->next_tick;
    held->next_tick = MAX(held->next_tick, tick + 1);
    if (held->bytes > MOST_BYTES) {
        held->samples_lost++;
        return;
    }

    uint32_t index = interner_add(&held->thread_ids, &event->tid);
    if (index == arrlenu(held->threads))
        arrput(held->threads, (struct held_thread){.inner_tid = event->tid});
    struct held_thread *thread = &held->threads[index];
    if (tick < thread->next_tick)
        return;
    thread->next_tick = tick + 1;

    struct cursor payload = event->payload, addresses = event->addresses;
    addresses.size = MIN(addresses.size, LARGEST_STACK);
    struct held_run run = {
        .sample = {.time_ns = tick * held->interval_ns,
                   .count = 1,
                   .state = cursor_u32(&payload) == PLACE_MANAGED ? STATE_RUNNING : STATE_BLOCKED},
        .taken_ns = event->time_ns,
    };
    if (thread->runs &&
        continues(&arrlast(thread->runs), &run.sample, addresses, held->interval_ns)) {
        arrlast(thread->runs).sample.count++;
        return;
    }
    bytes_append(&run.addresses, addresses.data, addresses.size);
    held->bytes += run_bytes(&run);
    arrput(thread->runs, run);
}

/* Renews the thread's name, and returns the CPU time that it has used since the last call. */
static uint64_t look_at(const struct held_samples *held, struct held_thread *thread)
{
    AUTO(thread_files_close)
    struct thread_files files = thread_files_of(held->process, (pid_t)thread->tid);
    struct thread_times times;
    if (!thread_read_status(&files, &thread->status) || !thread_read_times(&files, &times))
        return 0;
    text_drop_cut_character(thread->status.name);
    uint64_t used = times.cpu_ns - MIN(thread->cpu_ns, times.cpu_ns);
    thread->cpu_ns = times.cpu_ns;
    return used;
}

struct id_pair {
    uint32_t inner, outer;
};

static int by_inner_id(const void *left, const void *right)
{
    return ORDER(((const struct id_pair *)left)->inner, ((const struct id_pair *)right)->inner);
}

static struct id_pair *list_id_pairs(const struct process *process)
{
    AUTO(array_release) pid_t *tids = process_list_threads(process);
    struct id_pair *pairs = NULL;
    ARRAY_EACH (tid, tids)
        arrput(pairs,
               ((struct id_pair){(uint32_t)process_inner_tid(process, *tid), (uint32_t)*tid}));
    ARRAY_SORT(pairs, by_inner_id);
    return pairs;
}

void held_samples_identify(struct held_samples *held)
{
    if (held->threads_identified == arrlenu(held->threads))
        return;
    AUTO(array_release)
    struct id_pair *pairs = held->own_namespace ? list_id_pairs(held->process) : NULL;
    for (; held->threads_identified < arrlenu(held->threads); held->threads_identified++) {
        struct held_thread *thread = &held->threads[held->threads_identified];
        struct id_pair wanted = {.inner = thread->inner_tid};
        const struct id_pair *pair = ARRAY_FIND(pairs, &wanted, by_inner_id);
        thread->tid = thread->inner_tid;
        if (held->own_namespace)
            thread->tid = pair ? pair->outer : 0;
        look_at(held, thread);
    }
}

/* The kernel's total goes to the running samples, or if there are none to all. */
static void share_cpu_time(struct held_run *runs, size_t count, uint64_t cpu_ns)
{
    uint64_t running = 0, all = 0;
    for (size_t i = 0; i < count; i++) {
        running += runs[i].sample.state == STATE_RUNNING ? runs[i].sample.count : 0;
        all += runs[i].sample.count;
    }
    uint64_t left = running ? running : all;
    for (size_t i = 0; i < count && left; i++) {
        struct sample *sample = &runs[i].sample;
        if (running && sample->state != STATE_RUNNING)
            continue;
        sample->cpu_ns = cpu_ns * sample->count / left;
        cpu_ns -= sample->cpu_ns;
        left -= sample->count;
    }
}

/* Cuts the first `count` samples off a run. */
static struct sample take_front(struct held_run *run, uint32_t count, uint64_t interval_ns)
{
    struct sample front = run->sample;
    front.count = count;
    front.cpu_ns = run->sample.cpu_ns * count / run->sample.count;
    run->sample.count -= count;
    run->sample.cpu_ns -= front.cpu_ns;
    run->taken_ns = run->sample.time_ns += count * interval_ns;
    return front;
}

/* How many runs were taken before a time; one that goes on past it is made two. */
static size_t runs_before(struct held_samples *held, struct held_thread *thread, uint64_t time_ns)
{
    size_t count = 0;
    while (count < arrlenu(thread->runs) && thread->runs[count].taken_ns < time_ns)
        count++;
    if (!count)
        return 0;
    struct held_run *last = &thread->runs[count - 1], rest = {.sample = last->sample};
    uint64_t due = (time_ns - last->sample.time_ns) / held->interval_ns + 1;
    if (due < last->sample.count) {
        last->sample = take_front(&rest, (uint32_t)due, held->interval_ns);
        bytes_append(&rest.addresses, last->addresses, arrlenu(last->addresses));
        held->bytes += run_bytes(&rest);
        arrins(thread->runs, count, rest);
    }
    return count;
}

static void send_runs(struct held_samples *held, struct held_thread *thread, size_t count,
                      struct traced_code *code, struct tables *tables, struct sink *sink)
{
    uint32_t pid = (uint32_t)held->process->pid;
    share_cpu_time(thread->runs, count, look_at(held, thread));
    SINK_PUT(sink, RECORD_THREAD,
             .thread = {pid, thread->tid, tables_add_string(tables, thread->status.name)});
    for (struct held_run *run = thread->runs; run < thread->runs + count;) {
        struct traced_stack stack = {
            .addresses = cursor_over(run->addresses, arrlenu(run->addresses)),
            .pointer_size = POINTER_SIZE,
            .pid = pid,
            .time_ns = run->taken_ns,
            .truncated = arrlenu(run->addresses) == LARGEST_STACK,
        };
        bool timeless = true;
        uint32_t named = traced_code_stack(code, tables, &stack, &timeless);
        /* Where addresses have been reused, equal ones need not be the same code. */
        struct sample sample = take_front(run, timeless ? run->sample.count : 1, held->interval_ns);
        sample.pid = pid;
        sample.tid = thread->tid;
        sample.stack = named;
        SINK_PUT(sink, RECORD_SAMPLE, .sample = sample);
        run += !run->sample.count;
    }
}

void held_samples_send(struct held_samples *held, uint64_t before_ns, struct traced_code *code,
                       struct tables *tables, struct sink *sink)
{
    held_samples_identify(held);
    AUTO(array_release) struct held_thread *threads = held->threads;
    held->threads = NULL;
    interner_deinit(&held->thread_ids);
    ARRAY_EACH (thread, threads) {
        size_t count = runs_before(held, thread, before_ns);
        for (size_t i = 0; i < count && !thread->tid; i++)
            held->samples_lost += thread->runs[i].sample.count;
        if (count && thread->tid)
            send_runs(held, thread, count, code, tables, sink);
        /* A thread that the sampler has stopped seeing is forgotten. */
        bool seen = thread->runs || thread->next_tick == held->next_tick;
        drop_runs(held, thread, count);
        if (seen) {
            interner_add(&held->thread_ids, &thread->inner_tid);
            arrput(held->threads, *thread);
        }
    }
    held->threads_identified = arrlenu(held->threads);
    traced_code_forget_frames(code);
}
