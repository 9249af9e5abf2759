#include "os/worker.h"

#include <threads.h>

#include "base/alloc.h"
#include "base/windows/win32.h"

struct worker {
    void (*work)(void *context);
    void *context;
    thrd_t thread;
};

static int run(void *argument)
{
    const struct worker *worker = argument;
    worker->work(worker->context);
    return 0;
}

struct worker *worker_start(void (*work)(void *context), void *context)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    *worker = (struct worker){.work = work, .context = context};
    if (thrd_create(&worker->thread, run, worker) == thrd_success)
        return worker;
    free(worker);
    return NULL;
}

struct worker *worker_start_on_other_cpu(void (*work)(void *context), void *context)
{
    return worker_start(work, context);
}

bool worker_has_finished(struct worker **worker)
{
    if (!*worker)
        return true;
    if (WaitForSingleObject((*worker)->thread, 0) == WAIT_TIMEOUT)
        return false;
    thrd_join((*worker)->thread, NULL);
    free(*worker);
    *worker = NULL;
    return true;
}

void worker_wait(struct worker **worker)
{
    if (*worker)
        thrd_join((*worker)->thread, NULL);
    free(*worker);
    *worker = NULL;
}
