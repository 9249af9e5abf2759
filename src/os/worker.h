/* A thread for one piece of work. It takes no signals: those are for the main thread, whose sleep
 * they end. */
#pragma once
#include <stdbool.h>

/* NULL, with errno set, on failure. */
struct worker *worker_start(void (*work)(void *context), void *context);

/* The same, for work of some milliseconds: the system may take that long to move it off our CPU.
 * Also NULL if no other CPU may be used. */
struct worker *worker_start_on_other_cpu(void (*work)(void *context), void *context);

/* Does not wait. Once it has finished, it is freed and `*worker` is NULL, which counts as finished.
 */
bool worker_has_finished(struct worker **worker);

/* The same, but it waits for the end. */
void worker_wait(struct worker **worker);
