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

void first_readings_start(struct first_readings *readings, const struct process *process,
                          const pid_t *tids)
{
    size_t count = arrlenu(tids);
    *readings =
        (struct first_readings){.all = xcalloc(count + 1, sizeof *readings->all), .count = count};
    for (size_t i = 0; i < count; i++)
        readings->all[i].files = thread_files_of(process, tids[i]);
    /* On Windows, all threads are read through one table, which has no lock. */
    if (PROCESSES_ARE_WINDOWS || count < FEWEST_TO_SHARE)
        return;
    descriptors_reserve(FILES_PER_THREAD * count);
    readings->worker = worker_start_on_other_cpu(read_ahead, readings);
}

struct first_reading *first_readings_take(struct first_readings *readings)
{
    if (readings->taken == readings->count) {
        worker_wait(&readings->worker);
        free(readings->all);
        return NULL;
    }
    struct first_reading *reading = &readings->all[readings->taken++];
    while (!reading->is_done)
        if (!read_next(readings))
            worker_wait(&readings->worker);
    return reading;
}
