#include "os/worker.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "base/alloc.h"

struct worker {
    void (*work)(void *context);
    void *context;
    pthread_t thread;
};

static void *run(void *argument)
{
    const struct worker *worker = argument;
    worker->work(worker->context);
    return NULL;
}

static struct worker *start(const pthread_attr_t *attributes, void (*work)(void *context),
                            void *context)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    *worker = (struct worker){.work = work, .context = context};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&worker->thread, attributes, run, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failure)
        return worker;
    free(worker);
    errno = failure;
    return NULL;
}

struct worker *worker_start(void (*work)(void *context), void *context)
{
    return start(NULL, work, context);
}

struct worker *worker_start_on_other_cpu(void (*work)(void *context), void *context)
{
    cpu_set_t cpus;
    int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) < 2)
        return NULL;
    cpu_set_t others = cpus;
    CPU_CLR((size_t)own, &others);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
    struct worker *worker = start(&attributes, work, context);
    pthread_attr_destroy(&attributes);
    /* It is queued there by now, and must be free to leave a CPU that it does not get. */
    if (worker)
        pthread_setaffinity_np(worker->thread, sizeof cpus, &cpus);
    return worker;
}

bool worker_has_finished(struct worker **worker)
{
    if (*worker && pthread_tryjoin_np((*worker)->thread, NULL) != 0)
        return false;
    free(*worker);
    *worker = NULL;
    return true;
}

void worker_wait(struct worker **worker)
{
    if (*worker)
        pthread_join((*worker)->thread, NULL);
    free(*worker);
    *worker = NULL;
}
