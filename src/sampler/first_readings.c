#include "sampler/first_readings.h"

#include "base/alloc.h"
#include "os/descriptors.h"
#include "os/worker.h"

enum { FEWEST_TO_SHARE = 128, FILES_PER_THREAD = 3 };

/* False if all have been begun. */
static bool read_next(struct first_readings *readings)
{
    size_t index = readings->begun++;
    if (index >= readings->count)
        return false;
    struct first_reading *reading = &readings->all[index];
    reading->is_alive = thread_read_times(&reading->files, &reading->times);
    if (reading->is_alive) {
        thread_read_status(&reading->files, &reading->status);
        if (!thread_read_call(&reading->files, &reading->call))
            reading->call.blocked = false;
    }
    if (readings->count >= FEWEST_TO_SHARE)
        thread_files_trim(&reading->files);
    reading->is_done = true;
    return true;
}

static void read_ahead(void *readings)
{
    while (read_next(readings))
        continue;
}

static void list(struct first_readings *readings, const struct process_meter *meter,
                 const pid_t *tids)
{
    readings->count = arrlenu(tids);
    readings->all = xcalloc(readings->count + 1, sizeof *readings->all);
    for (size_t i = 0; i < readings->count; i++) {
        readings->all[i].files = thread_files_of(meter->process, tids[i]);
        readings->all[i].files.task_folder = meter->task_folder;
    }
    readings->is_listed = true;
}

/* NULL for too few threads. */
static struct worker *start_worker(size_t threads, void (*work)(void *context), void *context)
{
    /* On Windows, all threads are read through one table, which has no lock. */
    if (PROCESSES_ARE_WINDOWS || threads < FEWEST_TO_SHARE)
        return NULL;
    descriptors_reserve(FILES_PER_THREAD * threads);
    return worker_start_on_other_cpu(work, context);
}

void first_readings_start(struct first_readings *readings, const struct process_meter *meter,
                          const pid_t *tids)
{
    *readings = (struct first_readings){0};
    list(readings, meter, tids);
    readings->worker = start_worker(readings->count, read_ahead, readings);
}

struct first_reading *first_readings_take(struct first_readings *readings)
{
    if (!readings->is_listed)
        worker_wait(&readings->worker);
    if (readings->taken == readings->count) {
        worker_wait(&readings->worker);
        free(readings->all);
        readings->all = NULL;
        return NULL;
    }
    struct first_reading *reading = &readings->all[readings->taken++];
    while (!reading->is_done)
        if (!read_next(readings))
            worker_wait(&readings->worker);
    return reading;
}

static void list_and_read_ahead(void *context)
{
    struct head_start *head_start = context;
    AUTO(array_release) pid_t *tids = process_list_threads(&head_start->process);
    list(&head_start->readings, &head_start->meter, tids);
    read_ahead(&head_start->readings);
}

struct head_start *head_start_create(pid_t pid)
{
    if (PROCESSES_ARE_WINDOWS)
        return NULL;
    struct head_start *head_start = xcalloc(1, sizeof *head_start);
    process_open(&head_start->process, pid);
    head_start->meter = process_meter_open(&head_start->process);
    head_start->cpu_ns = process_meter_cpu_ns(&head_start->meter);
    head_start->threads = process_meter_threads(&head_start->meter);
    head_start->readings.worker =
        start_worker(head_start->threads, list_and_read_ahead, head_start);
    if (!head_start->readings.worker)
        head_start_release(&head_start);
    return head_start;
}

void head_start_release(struct head_start **head_start)
{
    if (!*head_start)
        return;
    for (struct first_reading *left; (left = first_readings_take(&(*head_start)->readings));)
        thread_files_close(&left->files);
    process_meter_close(&(*head_start)->meter);
    process_close(&(*head_start)->process);
    free(*head_start);
    *head_start = NULL;
}
