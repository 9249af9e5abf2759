#include "recorder/follower.h"

#include "base/alloc.h"
#include "clr/discover.h"
#include "os/clock.h"
#include "recorder/fallback.h"

/* A program that has loaded no runtime by then is taken not to be .NET, until it runs another. */
#define LONGEST_START (30 * SECOND)

struct candidate {
    pid_t pid;
    bool wanted;      /* a descendant; or any process, when following a name */
    bool settled;     /* this program of it needs no further look */
    uint64_t program; /* its executable */
    uint64_t since;   /* when that was first seen */
    uint64_t next_try;
    uint64_t started; /* of one that is attached, since its id may be reused */
};

void follower_deinit(struct follower *follower)
{
    arrfree(follower->candidates);
    arrfree(follower->refused);
}

static int by_pid(const void *left, const void *right)
{
    return ORDER(((const struct candidate *)left)->pid, ((const struct candidate *)right)->pid);
}

static struct candidate *find(const struct follower *follower, pid_t pid)
{
    return ARRAY_FIND(follower->candidates, &(struct candidate){.pid = pid}, by_pid);
}

static bool descends(const struct follower *follower, pid_t pid)
{
    enum { MOST_GENERATIONS = 64 };
    for (int i = 0; pid > 1 && pid != follower->ancestor && i < MOST_GENERATIONS; i++) {
        const struct candidate *known = find(follower, pid);
        if (known)
            return known->wanted;
        AUTO(process_close) struct process process;
        pid = process_open(&process, pid) ? (pid_t)process_stat_number(&process, STAT_PARENT) : 0;
    }
    return pid == follower->ancestor;
}

static struct clr *try_candidate(struct follower *follower, struct candidate *candidate)
{
    uint64_t now = clock_now();
    uint64_t program = process_program_id(candidate->pid);
    if (!candidate->since || program != candidate->program ||
        (candidate->started && process_start_time(candidate->pid) != candidate->started))
        *candidate = (struct candidate){
            .pid = candidate->pid, .wanted = true, .program = program, .since = now};
    if (candidate->settled || now < candidate->next_try)
        return NULL;
    candidate->next_try = now + (now - candidate->since) / 8;

    AUTO(dotnet_process_release) struct dotnet_process facts;
    if (!dotnet_process_read(candidate->pid, &facts)) {
        candidate->settled = now > candidate->since + LONGEST_START;
        return NULL;
    }
    candidate->settled = follower->name && !dotnet_process_matches(&facts, follower->name);
    if (candidate->settled)
        return NULL;
    struct attach_failure failure = {0};
    struct clr *clr = clr_attach(candidate->pid, &failure);
    candidate->started = clr ? process_start_time(candidate->pid) : 0;
    bool refused = !clr && fallback_applies(failure.kind);
    /* A runtime that is starting can look unknown for a moment. */
    candidate->settled = clr || (refused && now > candidate->since + SECOND);
    if (refused && candidate->settled)
        arrput(follower->refused, ((struct refusal){candidate->pid, failure.error}));
    return clr;
}

struct clr **follower_scan(struct follower *follower, bool eager)
{
    enum { SHARE = 100, EAGER_SHARE = 4 }; /* scans get one part in this of a core */
    uint64_t started = clock_now();
    if (started < follower->next_scan)
        return NULL;
    uint64_t cpu_before = clock_thread_cpu();
    struct candidate *present = NULL;
    struct clr **attached = NULL;
    AUTO(array_release) pid_t *pids = process_list_all();
    ARRAY_EACH (pid, pids) {
        const struct candidate *known = find(follower, *pid);
        struct candidate candidate =
            known ? *known
                  : (struct candidate){.pid = *pid,
                                       .wanted = follower->name || descends(follower, *pid)};
        struct clr *clr = candidate.wanted ? try_candidate(follower, &candidate) : NULL;
        if (clr)
            arrput(attached, clr);
        arrput(present, candidate);
    }
    arrfree(follower->candidates);
    follower->candidates = present;
    uint64_t spent = clock_thread_cpu() - cpu_before;
    follower->next_scan =
        started + (eager ? spent * EAGER_SHARE : MAX(spent * SHARE, 50 * MILLISECOND));
    return attached;
}
