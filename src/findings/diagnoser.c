#include "findings/diagnoser.h"

#include "base/alloc.h"
#include "base/units.h"

/* A finding that comes back within this time is the same one, not a new one. */
#define LONGEST_LULL (500 * MILLISECOND)

void diagnoser_init(struct diagnoser *diagnoser, uint64_t start, uint64_t gc_window_ns)
{
    *diagnoser = (struct diagnoser){.start = start, .gc.window_ns = gc_window_ns};
}

void diagnoser_deinit(struct diagnoser *diagnoser)
{
    ARRAY_EACH (suspicion, diagnoser->suspicions)
        verdict_deinit(&suspicion->verdict);
    arrfree(diagnoser->suspicions);
}

static void send_finding(const struct diagnoser *diagnoser, const struct view *view,
                         const struct suspicion *suspicion, struct sink *sink)
{
    const struct verdict *verdict = &suspicion->verdict;
    struct finding finding =
        verdict_to_finding(verdict, finding_traits(verdict->kind)->name, view->tables);
    finding.time_ns = suspicion->since - diagnoser->start;
    finding.duration_ns = suspicion->last_look - suspicion->since;
    finding.pid = (uint32_t)view->pid;
    finding.id = suspicion->id;
    SINK_PUT(sink, RECORD_FINDING, .finding = finding);
}

static int by_gravity(const void *left, const void *right)
{
    const struct verdict *a = left, *b = right;
    return a->kind != b->kind ? ORDER(a->kind, b->kind) : ORDER(a->subject, b->subject);
}

static struct suspicion follow_up(struct diagnoser *diagnoser, const struct view *view,
                                  const struct verdict *verdict)
{
    uint64_t now = view->time;
    if (view->is_instant)
        return (struct suspicion){*verdict, now, now, now, ++diagnoser->last_id};
    struct suspicion *earlier = ARRAY_FIND(diagnoser->suspicions, verdict, by_gravity);
    if (!earlier)
        return (struct suspicion){*verdict, now, now,
                                  MAX(diagnoser->start, now - verdict->known_age), 0};
    struct suspicion suspicion = {*verdict, earlier->first_look, now, earlier->since, earlier->id};
    earlier->id = 0;
    if (!suspicion.id && now - suspicion.first_look >= verdict->hold_for)
        suspicion.id = ++diagnoser->last_id;
    return suspicion;
}

/* A thread that spins anew has ended its earlier spin. */
static bool is_superseded(const struct verdict *earlier, const struct verdict *verdicts)
{
    ARRAY_EACH (verdict, verdicts)
        if (verdict->kind == FINDING_BUSY_THREAD && earlier->kind == FINDING_BUSY_THREAD &&
            *verdict->threads == *earlier->threads)
            return true;
    return false;
}

void diagnoser_look(struct diagnoser *diagnoser, struct view *view, struct sink *sink)
{
    AUTO(array_release) struct verdict *verdicts = NULL;
    if (view->reader) {
        detect_locks(view, &verdicts);
        detect_gc_trouble(view, &diagnoser->gc, &verdicts);
        detect_pool_starvation(view, &verdicts);
    }
    detect_busy_threads(view, &diagnoser->gc, &verdicts);

    struct suspicion *current = NULL;
    ARRAY_EACH (verdict, verdicts)
        arrput(current, follow_up(diagnoser, view, verdict));
    /* What still has its id was not followed up. */
    ARRAY_EACH (suspicion, diagnoser->suspicions) {
        if (suspicion->id && view->time < suspicion->last_look + LONGEST_LULL &&
            !is_superseded(&suspicion->verdict, verdicts)) {
            arrput(current, *suspicion);
            continue;
        }
        if (suspicion->id)
            send_finding(diagnoser, view, suspicion, sink);
        verdict_deinit(&suspicion->verdict);
    }
    arrfree(diagnoser->suspicions);
    ARRAY_SORT(current, by_gravity);
    diagnoser->suspicions = current;
}

bool diagnoser_suspects_deadlock(const struct diagnoser *diagnoser)
{
    const struct suspicion *gravest = diagnoser->suspicions;
    return gravest && !gravest->id && gravest->verdict.kind == FINDING_DEADLOCK;
}

bool diagnoser_undecided(const struct diagnoser *diagnoser)
{
    ARRAY_EACH (suspicion, diagnoser->suspicions)
        if (!suspicion->id)
            return true;
    return diagnoser->gc.has_seen_pause && diagnoser->gc.inconclusive;
}

void diagnoser_send(const struct diagnoser *diagnoser, const struct view *view, struct sink *sink)
{
    ARRAY_EACH (suspicion, diagnoser->suspicions)
        if (suspicion->id)
            send_finding(diagnoser, view, suspicion, sink);
}
