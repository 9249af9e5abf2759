/* CPU time that goes to one method: either a thread stays in it without a break, or the process
 * comes back to it again and again. A worker that is busy with one request after another has
 * nothing in common to all its stacks but its loop, and a thread that only queues uses no CPU. */
#include <string.h>

#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "findings/detectors.h"

/* A stay is narrow if one method is innermost in a third of its stacks. A broad one is some large
 * computation, whose phases come and go, and all of those are one cause. */
#define NARROW_STAY (300 * MILLISECOND)
#define BROAD_STAY (2 * SECOND)
#define BROAD_BREAK (60 * SECOND)
#define BROAD_SUBJECT 0

#define LEAST_CPU (60 * MILLISECOND)

enum { FEWEST_TO_RANK = 16, HOT_PERCENT = 60, HOT_PERCENT_OF_CORE = 40, FEWEST_HOT_STACKS = 16 };

static uint64_t subject_of(const struct tables *tables, uint32_t frame)
{
    const char *name = tables_frame_name(tables, frame);
    return hash_bytes(name, strlen(name));
}

/* The innermost that has lasted half as long as the longest. */
static const struct stay *choose_stay(const struct thread_history *history)
{
    uint32_t most = 0;
    ARRAY_EACH (stay, history->stays)
        most = MAX(most, stay->stacks);
    ARRAY_EACH (stay, history->stays)
        if (stay->stacks * 2 > most)
            return stay;
    return NULL;
}

static bool is_in_spin_wait(const struct tables *tables, uint32_t stack)
{
    static const char *const waits[] = {
        "System.Threading.SpinWait.",           "System.Threading.SpinLock.",
        "System.Threading.Thread.SpinWait",     "ThreadNative_SpinWait",
        "System.Threading.Thread.LongSpinWait", "pthread_spin_lock"};
    for (; stack; stack = tables_stack(tables, stack).caller) {
        struct frame frame = tables_frame(tables, tables_stack(tables, stack).frame);
        if (frame.application || frame.library)
            return false;
        for (size_t i = 0; i < COUNT_OF(waits); i++)
            if (text_starts_with(tables_string(tables, frame.name), waits[i]))
                return true;
    }
    return false;
}

/* A thread's last few stacks. */
struct recent {
    uint32_t count, spin_waits;
    uint32_t methods; /* how many different ones are innermost */
    uint32_t hottest; /* the frame that is innermost most often */
    uint32_t in_hottest;
};

static struct recent read_recent(const struct tables *tables,
                                 const struct thread_activity *activity, uint32_t most)
{
    struct recent recent = {.count = MIN(most, RECENT_STACKS)};
    uint32_t places[RECENT_STACKS];
    AUTO(array_release) struct tally *methods = NULL;
    for (size_t i = 0; i < recent.count; i++) {
        uint32_t stack = activity->stacks[(activity->stack_count - 1 - i) % RECENT_STACKS];
        places[i] = telling_frame(tables, stack);
        tally_add(&methods, tables_frame(tables, places[i]).name);
        recent.spin_waits += is_in_spin_wait(tables, stack);
    }
    for (size_t i = recent.count; i-- > 0;)
        if (tables_frame(tables, places[i]).name == methods->value)
            recent.hottest = places[i];
    recent.methods = (uint32_t)arrlenu(methods);
    recent.in_hottest = methods ? methods->count : 0;
    return recent;
}

/* A thread that has had a CPU for most of its life, in a tight loop, needs no long watch. */
static bool is_plainly_busy(const struct view_thread *thread, const struct stay *stay,
                            const struct recent *recent)
{
    const struct thread_activity *activity = &thread->activity;
    return !is_pool_worker(thread) && recent->methods <= 2 && !stay->first_uses && stay->cpu_ns &&
           activity->cpu_ns >= 500 * MILLISECOND &&
           is_share_at_least(activity->cpu_ns, activity->age_ns, 60) &&
           is_share_at_least(activity->cpu_ns + activity->queued_ns, activity->age_ns, 85);
}

static void describe_stay(const struct view *view, const struct view_thread *thread,
                          const struct stay *stay, const struct recent *recent,
                          struct verdict *verdict)
{
    const struct tables *tables = view->tables;
    uint64_t length = view->time - stay->since;
    /* A few stacks cannot tell which of the loop's callees is the hottest. */
    bool is_ranked = recent->methods == 1 || recent->count >= FEWEST_TO_RANK;
    uint32_t hottest =
        is_ranked && verdict->subject != BROAD_SUBJECT ? recent->hottest : stay->frame;
    append_thread(&verdict->summary, thread);
    verdict->summary[0] = 'T';
    text_append(&verdict->summary, " has run in ");
    append_place(&verdict->summary, tables, stay->frame);
    text_append(&verdict->summary, " for %s%s", length < NARROW_STAY ? "at least " : "",
                duration_format(length).text);
    if (recent->spin_waits * 2 > recent->count)
        text_append(&verdict->summary, ", and spins there in a wait");
    if (tables_frame(tables, hottest).name != tables_frame(tables, stay->frame).name) {
        text_append(&verdict->summary, ", most often in ");
        append_place(&verdict->summary, tables, hottest);
    }
    text_append(&verdict->summary, ".");
    text_append(&verdict->evidence,
                "it was not seen to wait, and all %u of its stacks had that method\n",
                stay->stacks);
    text_append(&verdict->evidence, "it has used %s of CPU time in its life of %s\n",
                duration_format(thread->activity.cpu_ns).text,
                duration_format(thread->activity.age_ns).text);
    text_append(&verdict->method, "%s", tables_frame_name(tables, hottest));
}

static struct verdict *find_firm_verdict(struct verdict *verdicts, uint64_t subject)
{
    ARRAY_EACH (verdict, verdicts)
        if (verdict->kind == FINDING_BUSY_THREAD && verdict->subject == subject &&
            !verdict->is_tentative)
            return verdict;
    return NULL;
}

static void mark_told(struct profile *profile, pid_t tid)
{
    ARRAY_EACH (sample, profile->samples)
        sample->is_told |= sample->tid == tid;
}

static void detect_stay(struct view *view, struct detector_state *state,
                        const struct view_thread *thread, struct verdict **verdicts)
{
    const struct stay *stay = choose_stay(profile_thread(&state->profile, thread->tid));
    if (!stay || stay->stacks < 2)
        return;
    /* A new thread may be about to leave the JIT for its loop. */
    bool is_warming_up = is_share_at_least(stay->first_uses, stay->stacks, 25);
    if (is_warming_up && stay->stacks >= FEWEST_TO_RANK &&
        work_of_stack(view->tables, thread->stack).is_first_use)
        return;
    struct recent recent = read_recent(view->tables, &thread->activity, stay->stacks);
    bool is_narrow = recent.in_hottest * 3 >= recent.count;
    uint64_t length = view->time - stay->since;
    if (!is_narrow && length < BROAD_STAY)
        return;
    bool is_proven = length >= NARROW_STAY && stay->cpu_ns >= MAX(LEAST_CPU, length / 10);
    bool is_plain = state->is_hurried && is_plainly_busy(thread, stay, &recent);
    struct verdict verdict = {
        .kind = FINDING_BUSY_THREAD,
        .subject = is_narrow ? subject_of(view->tables, stay->frame) : BROAD_SUBJECT,
        .known_age = length,
        .may_lack_cpu = stay->cpu_ns < length / 5,
        .longest_break = is_narrow ? 0 : BROAD_BREAK,
        .is_tentative = is_warming_up || stay->stacks < FEWEST_STACKS || !(is_proven || is_plain),
    };
    if (!verdict.is_tentative && !is_pool_worker(thread))
        mark_told(&state->profile, thread->tid);
    struct verdict *same = find_firm_verdict(*verdicts, verdict.subject);
    if (same) {
        if (!verdict.is_tentative && !has_thread(same->threads, (uint32_t)thread->tid))
            arrput(same->threads, (uint32_t)thread->tid);
        return;
    }
    arrput(verdict.threads, (uint32_t)thread->tid);
    if (!verdict.is_tentative)
        describe_stay(view, thread, stay, &recent, &verdict);
    arrput(*verdicts, verdict);
}

static bool is_own_work(const struct cpu_sample *sample)
{
    return !sample->work.is_first_use && !sample->is_told;
}

static bool is_hot(const struct hot_place *place, const struct totals *window)
{
    return is_share_at_least(place->cpu_ns, window->awaited_ns, HOT_PERCENT) &&
           is_share_at_least(place->cpu_ns, window->time_ns, HOT_PERCENT_OF_CORE);
}

static void close_hot_window(const struct view *view, struct detector_state *state,
                             const struct hot_place *place, const struct totals *window)
{
    bool qualifies = is_hot(place, window) && place->samples >= FEWEST_HOT_STACKS;
    uint64_t method = subject_of(view->tables, place->frame);
    if (qualifies && method != state->hot_method)
        state->hot.last = (struct totals){0};
    if (stretch_close_window(&state->hot, &state->profile.totals, qualifies)) {
        state->hot_method = method;
        state->hot_cpu_ns = 0;
    }
    if (method == state->hot_method)
        state->hot_cpu_ns += place->cpu_ns;
}

static void add_hot_verdict(const struct view *view, const struct detector_state *state,
                            struct verdict **verdicts)
{
    const struct tables *tables = view->tables;
    struct totals total = stretch_total(&state->hot);
    struct verdict verdict = verdict_over(FINDING_BUSY_THREAD, &state->hot);
    struct hot_place place = profile_hottest(&state->profile, tables, verdict.start, is_own_work);
    verdict.subject = state->hot_method;
    verdict.threads = place.threads;
    if (!place.frame || subject_of(tables, place.frame) != verdict.subject) {
        verdict_deinit(&verdict);
        return;
    }
    size_t threads = arrlenu(verdict.threads);
    text_append(&verdict.summary, "%zu %s run in ", threads,
                threads == 1 ? "thread has" : "threads have");
    append_place(&verdict.summary, tables, place.frame);
    text_append(&verdict.summary, " for %s, which is %.0f%% of the process's CPU time.",
                duration_format(state->hot_cpu_ns).text,
                percent_of(state->hot_cpu_ns, total.cpu_ns));
    text_append(&verdict.evidence, "in %s, the process used %s of CPU time\n",
                duration_format(total.time_ns).text, duration_format(total.cpu_ns).text);
    text_append(&verdict.method, "%s", tables_frame_name(tables, place.frame));
    arrput(*verdicts, verdict);
}

static void detect_hot_method(struct view *view, struct detector_state *state,
                              struct verdict **verdicts)
{
    struct totals window = stretch_window(&state->hot, &state->profile.totals);
    bool is_due = window.time_ns >= 2 * state->window_ns;
    if (is_due || state->is_hurried) {
        AUTO(hot_place_deinit)
        struct hot_place place =
            profile_hottest(&state->profile, view->tables, state->hot.window.time_ns, is_own_work);
        if (is_due)
            close_hot_window(view, state, &place, &window);
        else if (!state->hot.has_closed_window && is_hot(&place, &window))
            arrput(*verdicts, ((struct verdict){.kind = FINDING_BUSY_THREAD,
                                                .subject = subject_of(view->tables, place.frame),
                                                .is_tentative = true}));
    }
    if (state->hot.holds)
        add_hot_verdict(view, state, verdicts);
}

/* GC after GC keeps any thread in one method, however little it has to do there. */
static bool is_held(const struct view_thread *thread, const struct detector_state *state)
{
    return thread->is_stopped || (state->heavy_gcs.holds && thread->wait.reason == WAIT_GC);
}

/* The runtime's own threads have no method of the user's to look at. */
static bool runs_own_code(const struct view *view, const struct view_thread *thread)
{
    return !text_starts_with(thread->name, ".NET ") ||
           tables_frame(view->tables, telling_frame(view->tables, thread->stack)).kind ==
               FRAME_MANAGED;
}

void detect_busy_threads(struct view *view, struct detector_state *state, struct verdict **verdicts)
{
    /* The thread that tries to suspend the others spins too, but it is not the cause. */
    const struct view_gc *gc = &view->gc;
    bool stalled = gc->is_paused && gc->seen_at > gc->paused_at + NARROW_STAY / 3;
    pid_t suspender = stalled ? view->reader->gc_suspender(view) : 0;
    AUTO(array_release) struct verdict *stays = NULL;
    ARRAY_EACH (thread, view->threads)
        if (thread->activity.is_hot && thread->tid != suspender && !is_held(thread, state) &&
            runs_own_code(view, thread))
            detect_stay(view, state, thread, &stays);
    if (suspender)
        mark_told(&state->profile, suspender);
    detect_hot_method(view, state, verdicts);
    ARRAY_EACH (stay, stays) {
        size_t others = arrlenu(stay->threads) - 1;
        if (others)
            text_append(&stay->evidence, "%zu more %s as busy\n", others,
                        others == 1 ? "thread is" : "threads are");
        arrput(*verdicts, *stay);
    }
}
