/* A made-up process for findings to look at. */
#pragma once
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/snapshot.h"
#include "findings/diagnoser.h"
#include "unit.h"

enum { MOST_THREADS = 16, PID = 1 };

#define START (100 * SECOND)
#define GC_WINDOW (400 * MILLISECOND)

/* A process whose runtime says whatever the test sets. Thread ids are indexes. */
struct stage {
    struct view view;
    struct snapshot found;
    struct diagnoser diagnoser;
    struct lock locks[MOST_THREADS];
    uint32_t stacks[MOST_THREADS][RECENT_STACKS];
    pid_t has_run, gc_blocker;
    uint64_t queued;
};

static struct stage *stage_of(struct view *view)
{
    return (struct stage *)view;
}

static bool read_lock(struct view *view, const struct view_thread *thread, struct lock *lock)
{
    *lock = stage_of(view)->locks[thread->tid];
    return lock->address != 0;
}

static char *describe_lock(struct view *view, const struct lock *lock)
{
    (void)view;
    return xasprintf("lock %u", (unsigned)lock->address);
}

static bool has_stayed_blocked(struct view *view, const struct view_thread *thread)
{
    return thread->tid != stage_of(view)->has_run;
}

static uint64_t queued_work(struct view *view)
{
    return stage_of(view)->queued;
}

static pid_t gc_suspender(struct view *view)
{
    (void)view;
    return 0;
}

static pid_t gc_blocker(struct view *view)
{
    return stage_of(view)->gc_blocker;
}

static inline struct stage *stage_create(void)
{
    static const struct view_reader reader = {.read_lock = read_lock,
                                              .describe_lock = describe_lock,
                                              .has_stayed_blocked = has_stayed_blocked,
                                              .queued_work = queued_work,
                                              .gc_suspender = gc_suspender,
                                              .gc_blocker = gc_blocker};
    struct stage *stage = xcalloc(1, sizeof *stage);
    snapshot_init(&stage->found);
    stage->view =
        (struct view){.reader = &reader, .tables = &stage->found.tables, .pid = PID, .time = START};
    arrsetcap(stage->view.threads, MOST_THREADS);
    diagnoser_init(&stage->diagnoser, START, GC_WINDOW, false);
    return stage;
}

static inline void stage_release(struct stage **stage)
{
    diagnoser_deinit(&(*stage)->diagnoser);
    arrfree((*stage)->view.threads);
    arrfree((*stage)->view.throws.latest);
    snapshot_deinit(&(*stage)->found);
    free(*stage);
}

static inline uint32_t stack_in(struct stage *stage, const char *method)
{
    struct tables *tables = stage->view.tables;
    struct frame frame = {
        .kind = FRAME_MANAGED, .name = tables_add_string(tables, method), .application = true};
    return tables_add_stack(tables, 0, tables_add_frame(tables, &frame));
}

static inline struct view_thread *add_thread(struct stage *stage, pid_t tid, const char *method,
                                             enum wait_reason reason)
{
    struct view_thread *thread = arraddnptr(stage->view.threads, 1);
    *thread = (struct view_thread){.tid = tid,
                                   .name = "t",
                                   .stack = stack_in(stage, method),
                                   .is_blocked = reason != WAIT_UNKNOWN,
                                   .waits_forever = true,
                                   .wait.reason = reason};
    return thread;
}

/* Each thread owns the lock of its own number. */
static inline struct view_thread *add_waiter(struct stage *stage, pid_t tid, pid_t owner)
{
    struct view_thread *thread = add_thread(stage, tid, "Shop.Wait", WAIT_LOCK);
    thread->wait.lock.kind = LOCK_MONITOR;
    stage->locks[tid] =
        (struct lock){.kind = LOCK_MONITOR, .address = (uint64_t)owner, .owner = owner};
    return thread;
}

static inline void add_workers(struct stage *stage, int blocked, int running)
{
    for (pid_t tid = 1; tid <= blocked + running; tid++)
        add_thread(stage, tid, "Shop.Fetch", tid <= blocked ? WAIT_TASK : WAIT_UNKNOWN)
            ->wait.pool_worker = true;
}

/* Looks after so many milliseconds, and compares the findings that hold, as "kind method;" each. */
static inline void assert_look(struct stage *stage, uint64_t ms, const char *expected)
{
    struct snapshot_keeper keeper = snapshot_keeper_of(&stage->found);
    stage->view.time += ms * MILLISECOND;
    diagnoser_look(&stage->diagnoser, &stage->view, &keeper.sink);
    size_t ended = arrlenu(stage->found.findings);
    diagnoser_send(&stage->diagnoser, &stage->view, &keeper.sink);
    AUTO(array_release) char *text = NULL;
    for (size_t i = ended; i < arrlenu(stage->found.findings); i++) {
        const struct finding *finding = &stage->found.findings[i];
        text_append(&text, "%s %s;", tables_string(stage->view.tables, finding->kind),
                    tables_string(stage->view.tables, finding->method));
    }
    assert_string_equal(text ? text : "", expected);
}

/* The summary or the evidence of the last finding that was sent must have this text. */
static inline void assert_found(struct stage *stage, const char *text)
{
    const struct finding *found = &arrlast(stage->found.findings);
    const char *summary = tables_string(stage->view.tables, found->summary);
    const char *evidence = tables_string(stage->view.tables, found->evidence);
    if (!strstr(summary, text) && !strstr(evidence, text))
        fail_msg("no \"%s\" in: %s\n%s", text, summary, evidence);
}

#define STAGE(name) AUTO(stage_release) struct stage *name = stage_create()
